include("${CMAKE_CURRENT_LIST_DIR}/hip-config-version.cmake")
