# What aqlgraph's packages share. ROCm's layout reaches this directory through links.

get_filename_component(_aqlgraph_libraries "${CMAKE_CURRENT_LIST_DIR}" REALPATH)
get_filename_component(_aqlgraph_libraries "${_aqlgraph_libraries}" DIRECTORY)
get_filename_component(_aqlgraph_prefix "${_aqlgraph_libraries}/../.." ABSOLUTE)
set(_aqlgraph_headers "${_aqlgraph_prefix}/include/aqlgraph")

function(_aqlgraph_import target library headers)
  if(NOT TARGET ${target})
    get_filename_component(soname "${library}" NAME)
    add_library(${target} SHARED IMPORTED)
    set_target_properties(${target} PROPERTIES
      IMPORTED_LOCATION "${_aqlgraph_libraries}/${library}"
      IMPORTED_SONAME ${soname}
      INTERFACE_COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__
      INTERFACE_INCLUDE_DIRECTORIES "${headers}")
  endif()
endfunction()

function(_aqlgraph_interface target dependency)
  if(NOT TARGET ${target})
    add_library(${target} INTERFACE IMPORTED)
    set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES ${dependency})
  endif()
endfunction()
