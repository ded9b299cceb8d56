# Somebody else's project. It fetches Neap if given NEAP_URL, and otherwise finds it installed.
cmake_minimum_required(VERSION 3.21)
project(outside C CXX)
set(CMAKE_CXX_STANDARD 17)

if(NEAP_URL)
  set(BUILD_TESTING ON) # for this project's tests: it must not bring in Neap's
  include(FetchContent)
  FetchContent_Declare(neap GIT_REPOSITORY ${NEAP_URL} GIT_TAG main)
  FetchContent_MakeAvailable(neap)
  get_directory_property(leaked_options COMPILE_OPTIONS)
  if(CMAKE_BUILD_TYPE OR leaked_options OR TARGET neap-bench OR TARGET neap_test_support)
    message(FATAL_ERROR "Neap brought more than its library into this project")
  endif()
else()
  find_package(neap 1.0 REQUIRED)
endif()

foreach(language c cpp)
  add_executable(${language}-shared program.${language})
  add_executable(${language}-static program.${language})
  target_link_libraries(${language}-shared PRIVATE neap::neap)
  target_link_libraries(${language}-static PRIVATE neap::neap_static)
endforeach()
