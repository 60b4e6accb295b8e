# Projects that call hipBLAS also link rocBLAS, on which AMD's is built. Ours has no such layer, so
# this target has no functions of its own.

include("${CMAKE_CURRENT_LIST_DIR}/../hip/hip-config.cmake")
_aqlgraph_interface(roc::rocblas hip::host)
