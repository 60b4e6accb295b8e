# find_package(hip) for aqlgraph. Configure with -DCMAKE_PREFIX_PATH=PREFIX/lib/aqlgraph.

get_filename_component(_hip_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(hip_INCLUDE_DIRS "${_hip_prefix}/include/aqlgraph")
set(hip_LIBRARIES hip::host hip::device)
set(hip_HIPCC_EXECUTABLE "${_hip_prefix}/bin/aqlgraph-hipcc")
set(HIP_PLATFORM amd)

if(NOT TARGET hip::host)
  # HIP's API, for any C or C++ compiler.
  add_library(hip::host SHARED IMPORTED)
  set_target_properties(hip::host PROPERTIES
    IMPORTED_LOCATION "${_hip_prefix}/lib/aqlgraph/libamdhip64.so.6"
    IMPORTED_SONAME libamdhip64.so.6
    INTERFACE_COMPILE_DEFINITIONS __HIP_PLATFORM_AMD__
    INTERFACE_INCLUDE_DIRECTORIES "${hip_INCLUDE_DIRS}")

  # Kernels, for which CMAKE_CXX_COMPILER must be aqlgraph-hipcc.
  add_library(hip::device INTERFACE IMPORTED)
  set_target_properties(hip::device PROPERTIES INTERFACE_LINK_LIBRARIES hip::host)
  foreach(_hip_target IN LISTS GPU_TARGETS AMDGPU_TARGETS)
    set_property(TARGET hip::device APPEND PROPERTY INTERFACE_COMPILE_OPTIONS
      "$<$<COMPILE_LANGUAGE:CXX>:--offload-arch=${_hip_target}>")
  endforeach()
endif()

unset(_hip_prefix)
