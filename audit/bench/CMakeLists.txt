# neap-bench drives one worker executable for each collector. It finds them by a relative path, which
# is the same here as in an installed copy.
set(worker_destination ${CMAKE_INSTALL_LIBEXECDIR}/neap)
file(RELATIVE_PATH worker_directory ${CMAKE_INSTALL_FULL_BINDIR}
     ${CMAKE_INSTALL_FULL_LIBEXECDIR}/neap)

file(GLOB driver_sources CONFIGURE_DEPENDS driver/*.c report/*.c ratchet/*.c retainers/*.c)
add_executable(neap-bench ${driver_sources})
target_include_directories(neap-bench PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(neap-bench PRIVATE BENCH_WORKER_DIRECTORY="${worker_directory}")
target_link_libraries(neap-bench PRIVATE neap_static PkgConfig::JANSSON m)
install(TARGETS neap-bench COMPONENT neap_tools)

add_library(bench_recorder STATIC worker/histogram.c worker/interruptions.c worker/recorder.c
                                  worker/result.c report/timeline.c driver/io.c)
target_include_directories(bench_recorder PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(bench_recorder PUBLIC PkgConfig::JANSSON Threads::Threads m)

file(GLOB workload_sources CONFIGURE_DEPENDS workloads/*.c)
file(GLOB experiment_sources CONFIGURE_DEPENDS experiments/*.c)

function(bench_executable name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE bench_recorder)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY
                                           ${CMAKE_CURRENT_BINARY_DIR}/${worker_directory})
  add_dependencies(neap-bench ${name})
  install(TARGETS ${name} DESTINATION ${worker_destination} COMPONENT neap_tools)
endfunction()

bench_executable(bench-probes probes/main.c probes/probes.c)
target_link_libraries(bench-probes PRIVATE neap_static)

function(bench_worker name backend)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" "SOURCES;DEFINITIONS;LIBRARIES")
  bench_executable(${name} worker/main.c worker/bench.c backends/${backend}.c ${workload_sources}
                           ${arg_SOURCES})
  target_compile_definitions(${name} PRIVATE BENCH_BACKEND="audit/bench/backends/${backend}.h"
                                             ${arg_DEFINITIONS})
  target_link_libraries(${name} PRIVATE ${arg_LIBRARIES})
  # The peers are shared libraries: spare their every call the jump through the PLT.
  target_compile_options(${name} PRIVATE -fno-plt)
endfunction()

# The example language's programs are compiled in, so that an installed copy needs no other file.
include(${PROJECT_SOURCE_DIR}/runtime/examples/language.cmake)
foreach(program search-tree word-count)
  set(source ${PROJECT_SOURCE_DIR}/runtime/examples/programs/benchmarks/${program}.scm)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${bytes}")
  file(CONFIGURE OUTPUT programs/${program}.inc CONTENT "${bytes}\n")
endforeach()

bench_worker(bench-neap neap SOURCES ${experiment_sources}
             DEFINITIONS BENCH_PLAIN_STORES=0 BENCH_EXPERIMENTS LIBRARIES ebb_language neap_static)
target_include_directories(bench-neap PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/programs)
bench_worker(bench-neap-plain neap DEFINITIONS BENCH_PLAIN_STORES=1 LIBRARIES neap_static)

# The peers cannot run under a sanitizer, and the host's copies are no use to a cross build.
if(NEAP_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

set(workers ${CMAKE_CURRENT_BINARY_DIR}/${worker_directory})
file(RELATIVE_PATH workers_to_bin ${CMAKE_INSTALL_FULL_LIBEXECDIR}/neap ${CMAKE_INSTALL_FULL_BINDIR})
bench_executable(bench-foreign foreign/main.c foreign/process.c report/trace.c report/chart.c
                               driver/units.c)
target_compile_definitions(bench-foreign PRIVATE BENCH_NEAP_RUN="${workers_to_bin}/neap-run")
add_dependencies(bench-foreign neap-run)
cmake_path(SET built_bin NORMALIZE ${workers}/${workers_to_bin})
cmake_path(SET built_programs NORMALIZE ${workers}/programs)
file(MAKE_DIRECTORY ${built_bin} ${workers})
file(CREATE_LINK ${PROJECT_BINARY_DIR}/bin/neap-run ${built_bin}/neap-run SYMBOLIC)
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/foreign/programs ${built_programs} SYMBOLIC)
install(DIRECTORY foreign/programs DESTINATION ${worker_destination} COMPONENT neap_tools
        PATTERN launch EXCLUDE)
install(PROGRAMS foreign/programs/launch DESTINATION ${worker_destination}/programs
        COMPONENT neap_tools)

pkg_check_modules(BOEHM QUIET IMPORTED_TARGET bdw-gc>=8.2)
if(BOEHM_FOUND)
  bench_worker(bench-boehm boehm SOURCES backends/peer.c LIBRARIES PkgConfig::BOEHM)
  bench_executable(bench-scatter foreign/scatter.c)
  target_link_libraries(bench-scatter PRIVATE PkgConfig::BOEHM)
  add_library(bench-spy MODULE foreign/spy.c)
  target_include_directories(bench-spy PRIVATE ${PROJECT_SOURCE_DIR})
  target_link_libraries(bench-spy PRIVATE PkgConfig::BOEHM)
  set_target_properties(bench-spy PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${workers})
  add_dependencies(neap-bench bench-spy)
  install(TARGETS bench-spy DESTINATION ${worker_destination} COMPONENT neap_tools)
endif()

find_package(mimalloc QUIET)
if(mimalloc_FOUND)
  bench_worker(bench-mimalloc mimalloc SOURCES backends/peer.c LIBRARIES mimalloc)
endif()
