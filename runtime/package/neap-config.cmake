# Defines neap::neap (shared) and neap::neap_static.
include(CMakeFindDependencyMacro)
find_dependency(Threads)
include("${CMAKE_CURRENT_LIST_DIR}/neap-targets.cmake")
