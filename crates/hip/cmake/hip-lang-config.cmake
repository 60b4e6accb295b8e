# What enable_language(HIP) loads.

include("${CMAKE_CURRENT_LIST_DIR}/aqlgraph-places.cmake")
_aqlgraph_import(hip-lang::amdhip64 libamdhip64.so.6 "${_aqlgraph_headers}")
_aqlgraph_interface(hip-lang::host hip-lang::amdhip64)
_aqlgraph_interface(hip-lang::device hip-lang::host)
set(_CMAKE_HIP_DEVICE_RUNTIME_TARGET hip-lang::device)
