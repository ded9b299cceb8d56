cmake_minimum_required(VERSION 3.21)

file(READ runtime/include/neap/neap.h neap_header)
string(REGEX MATCH "MAJOR ([0-9]+)[^0-9]+MINOR ([0-9]+)[^0-9]+PATCH ([0-9]+)" _ "${neap_header}")
set(neap_version ${CMAKE_MATCH_1}.${CMAKE_MATCH_2}.${CMAKE_MATCH_3})

# Before project(), which would otherwise fill these in. A parent project keeps its own choices.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel")
  set(CMAKE_C_FLAGS_RELEASE "-O2 -g" CACHE STRING "Flags for Release builds")
endif()

project(neap VERSION ${neap_version} LANGUAGES C
        DESCRIPTION "Concurrent, generational, non-moving garbage collector")

set(NEAP_SANITIZE "" CACHE STRING "Empty, thread, or address (ASan and UBSan)")
option(NEAP_COVERAGE "Instrument for line coverage" OFF)
option(NEAP_WERROR "Treat warnings as errors" OFF)

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(NEAP_URCU REQUIRED liburcu-bp)

# ---- Flags for all code in this tree ----

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
# Whatever a parent project chose: files reuse each other's static names, so they cannot be joined.
set(CMAKE_UNITY_BUILD OFF)
set(NEAP_WARNINGS
    -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wconversion -Wundef
    -Wvla -Wformat=2 -Wwrite-strings -Wpointer-arith -Wold-style-definition -Wimplicit-fallthrough)
add_compile_definitions(_GNU_SOURCE)
add_compile_options(${NEAP_WARNINGS} $<$<C_COMPILER_ID:Clang>:-Wthread-safety>
                    $<$<BOOL:${NEAP_WERROR}>:-Werror>)

if(NEAP_SANITIZE STREQUAL "thread")
  set(neap_instrumentation -fsanitize=thread -fno-omit-frame-pointer)
elseif(NEAP_SANITIZE STREQUAL "address")
  set(neap_instrumentation -fsanitize=address,undefined -fno-sanitize-recover=all
                           -fno-omit-frame-pointer)
elseif(NOT NEAP_SANITIZE STREQUAL "")
  message(FATAL_ERROR "NEAP_SANITIZE is '${NEAP_SANITIZE}': it must be empty, thread or address")
endif()
if(NEAP_COVERAGE)
  list(APPEND neap_instrumentation --coverage -fprofile-update=atomic)
endif()
add_compile_options(${neap_instrumentation})
add_link_options(${neap_instrumentation})

# ---- The library ----

file(GLOB_RECURSE neap_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     runtime/os/*.c runtime/heap/*.c runtime/api/*.c collector/*.c sweeper/*.c audit/*.c)
list(FILTER neap_sources EXCLUDE REGEX "^audit/bench/")
# Link-time optimisation does not see the symbols that top-level asm defines or uses.
set_property(SOURCE runtime/os/capture.c runtime/os/copies.c APPEND PROPERTY COMPILE_OPTIONS -fno-lto)

# The header turns gcc's ivopts off from where it is included (see neap/optimiser.h). The option
# also covers the code before that, and files without the header. A target opts out of both with
# the property NEAP_ALLOW_HIDDEN_POINTERS.
set(neap_opted_out $<BOOL:$<TARGET_PROPERTY:NEAP_ALLOW_HIDDEN_POINTERS>>)
set(neap_loop_options "")
foreach(language C CXX)
  set(is_wanted $<NOT:${neap_opted_out}>)
  list(APPEND neap_loop_options
       $<$<AND:${is_wanted},$<COMPILE_LANG_AND_ID:${language},GNU>>:-fno-ivopts>)
  # On AArch64 clang's counterpart hides pointers too. Turning it off does not help newer versions.
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
    string(APPEND is_wanted ",$<COMPILE_LANG_AND_ID:${language},Clang>"
                            ",$<VERSION_LESS:$<${language}_COMPILER_VERSION>,18>")
    list(APPEND neap_loop_options "$<$<AND:${is_wanted}>:SHELL:-mllvm -disable-lsr>")
  endif()
endforeach()

function(neap_library name)
  add_library(${name} ${ARGN})
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden POSITION_INDEPENDENT_CODE ON)
  target_include_directories(${name}
    PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/runtime/include>
    PRIVATE ${PROJECT_SOURCE_DIR})
  target_compile_options(${name} INTERFACE ${neap_loop_options})
  target_compile_definitions(${name}
    INTERFACE $<${neap_opted_out}:NEAP_ALLOW_HIDDEN_POINTERS>
    PRIVATE NEAP_ALLOW_HIDDEN_POINTERS) # the library's loops hold offsets
  target_include_directories(${name} SYSTEM PRIVATE ${NEAP_URCU_INCLUDE_DIRS})
  # Linker flags, not an imported target, so that the installed package needs no pkg-config.
  target_link_libraries(${name} PRIVATE Threads::Threads ${NEAP_URCU_LDFLAGS})
endfunction()

neap_library(neap_objects OBJECT ${neap_sources})
neap_library(neap SHARED $<TARGET_OBJECTS:neap_objects>)
neap_library(neap_static STATIC $<TARGET_OBJECTS:neap_objects>)
add_library(neap::neap ALIAS neap)
add_library(neap::neap_static ALIAS neap_static)

set(neap_linker_script ${PROJECT_SOURCE_DIR}/runtime/package/neap.map)
set_target_properties(neap PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}
                                      LINK_DEPENDS ${neap_linker_script})
set_target_properties(neap_static PROPERTIES OUTPUT_NAME neap)
# nodelete: fork and thread-exit hooks point into the library, so dlclose must not unmap it.
target_link_options(neap PRIVATE LINKER:-z,nodelete LINKER:--version-script=${neap_linker_script})

# The same code with its probes compiled in, for injected delays and planted faults.
neap_library(neap_probed STATIC EXCLUDE_FROM_ALL ${neap_sources})
target_compile_definitions(neap_probed PUBLIC NEAP_PROBES)

add_subdirectory(runtime/package)

# ---- The rest is not for projects that build Neap as a part of themselves ----

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()

option(BUILD_TESTING "Build the tests, the stress driver and the examples" ON)
enable_testing()

add_subdirectory(runtime/boehm)

pkg_check_modules(JANSSON IMPORTED_TARGET jansson)
if(JANSSON_FOUND AND EXISTS ${PROJECT_SOURCE_DIR}/audit/bench/CMakeLists.txt)
  add_subdirectory(audit/bench)
endif()

add_subdirectory(runtime/package/debian)

if(BUILD_TESTING)
  pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
  foreach(folder tests tests/bench tsan runtime/examples)
    if(EXISTS ${PROJECT_SOURCE_DIR}/${folder}/CMakeLists.txt)
      add_subdirectory(${folder})
    endif()
  endforeach()
endif()
