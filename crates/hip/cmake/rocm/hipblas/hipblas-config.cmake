# find_package(hipblas) for aqlgraph's CPU device.

include("${CMAKE_CURRENT_LIST_DIR}/../hip/hip-config.cmake")
set(hipblas_INCLUDE_DIRS "${_aqlgraph_libraries}/rocm/include")
set(hipblas_LIBRARIES roc::hipblas)
_aqlgraph_import(roc::hipblas rocm/lib/libhipblas.so.2 "${hipblas_INCLUDE_DIRS}")
set_property(TARGET roc::hipblas PROPERTY INTERFACE_LINK_LIBRARIES hip::host)
