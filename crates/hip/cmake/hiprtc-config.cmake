# find_package(hiprtc) for aqlgraph.

include("${CMAKE_CURRENT_LIST_DIR}/aqlgraph-places.cmake")
_aqlgraph_import(hiprtc::hiprtc libhiprtc.so.6 "${_aqlgraph_headers}")
