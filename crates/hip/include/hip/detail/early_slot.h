/* aqlgraph-hipcc includes this in each source that has device code. It reserves a place before all
 * static constructors, to which the driver moves the registration of the source's kernels. */
#pragma once

static void __aqlgraph_do_nothing() {}

__attribute__((used, section(".init_array.00100"))) static void (*__aqlgraph_early_slot)() =
    __aqlgraph_do_nothing;
