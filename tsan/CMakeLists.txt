add_library(neap_probes OBJECT EXCLUDE_FROM_ALL support/expect.c support/probes.c)
target_include_directories(neap_probes PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(neap_probes PUBLIC neap_probed Threads::Threads)

file(GLOB stress_sources CONFIGURE_DEPENDS stress/*.c)
add_executable(neap-stress EXCLUDE_FROM_ALL ${stress_sources})
target_link_libraries(neap-stress PRIVATE neap_probes)

include(${PROJECT_SOURCE_DIR}/runtime/examples/language.cmake)
add_executable(neap-stress-example EXCLUDE_FROM_ALL example/main.c)
target_link_libraries(neap-stress-example PRIVATE ebb_language neap_probes)
