# find_package(hip) for aqlgraph.

include("${CMAKE_CURRENT_LIST_DIR}/aqlgraph-places.cmake")
foreach(_hip_name hip HIP)
  set(${_hip_name}_INCLUDE_DIR "${_aqlgraph_headers}")
  set(${_hip_name}_INCLUDE_DIRS "${_aqlgraph_headers}")
  set(${_hip_name}_LIB_INSTALL_DIR "${_aqlgraph_libraries}")
  set(${_hip_name}_BIN_INSTALL_DIR "${_aqlgraph_libraries}/rocm/bin")
  set(${_hip_name}_LIBRARIES hip::host hip::device)
  set(${_hip_name}_HIPCC_EXECUTABLE "${_aqlgraph_libraries}/rocm/bin/hipcc")
  set(${_hip_name}_HIPCONFIG_EXECUTABLE "${_aqlgraph_libraries}/rocm/bin/hipconfig")
endforeach()
set(HIP_PLATFORM amd)
set(HIP_COMPILER clang)
set(HIP_RUNTIME rocclr)

# HIP's API, for any C or C++ compiler.
_aqlgraph_import(hip::amdhip64 libamdhip64.so.6 "${_aqlgraph_headers}")
_aqlgraph_interface(hip::host hip::amdhip64)

# Kernels in C++ sources, for which CMAKE_CXX_COMPILER must be one of aqlgraph's.
if(NOT TARGET hip::device)
  _aqlgraph_interface(hip::device hip::host)
  get_filename_component(_hip_compiler "${CMAKE_CXX_COMPILER}" REALPATH)
  if(_hip_compiler MATCHES "/aqlgraph-hipcc$")
    set(_hip_flags -xhip)
  endif()
  foreach(_hip_target IN LISTS GPU_TARGETS AMDGPU_TARGETS)
    list(APPEND _hip_flags --offload-arch=${_hip_target})
  endforeach()
  set_property(TARGET hip::device PROPERTY INTERFACE_COMPILE_OPTIONS
    "$<$<COMPILE_LANGUAGE:CXX>:${_hip_flags}>")
  unset(_hip_flags)
endif()
