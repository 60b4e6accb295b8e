// The cases of graphs, in one translation unit, since most of a compilation is spent on the headers.
#include "../abi/capture.hip"
#include "../abi/graph_memory.hip"
#include "../abi/graphs.hip"
#include "../abi/idioms.hip"
#include "../abi/replay.hip"
