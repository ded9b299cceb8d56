# Programs that were linked with the Boehm collector must behave on libgc.so.1 as they do on Boehm.
pkg_check_modules(BDW_GC IMPORTED_TARGET bdw-gc)
if(NOT BDW_GC_FOUND)
  return()
endif()

add_custom_target(boehm_programs)
add_dependencies(boehm_programs neap-run)

add_library(boehm_client STATIC support/client.c)
target_include_directories(boehm_client PUBLIC ${PROJECT_SOURCE_DIR})
target_compile_definitions(boehm_client PUBLIC GC_THREADS)
target_link_libraries(boehm_client PUBLIC PkgConfig::BDW_GC)

function(boehm_program name source)
  add_executable(boehm_${name} ${source})
  target_link_libraries(boehm_${name} PRIVATE boehm_client)
  add_dependencies(boehm_programs boehm_${name})
endfunction()

function(boehm_test name script)
  add_test(NAME boehm_${name}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/${script} $<TARGET_FILE:neap-run> ${ARGN})
  set_tests_properties(boehm_${name} PROPERTIES LABELS boehm TIMEOUT 300)
endfunction()

file(GLOB sources CONFIGURE_DEPENDS programs/*.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  boehm_program(${name} ${source})
  boehm_test(${name} compare $<TARGET_FILE:boehm_${name}>)
endforeach()

add_library(boehm_plugin MODULE support/plugin.c)
target_link_libraries(boehm_plugin PRIVATE boehm_client)
target_compile_definitions(boehm_static_roots PRIVATE PLUGIN="$<TARGET_FILE:boehm_plugin>")
add_dependencies(boehm_static_roots boehm_plugin)

foreach(language ecl guile neko w3m)
  boehm_test(${language} languages ${language})
endforeach()

# ---- What only Neap does ----

foreach(name beyond_boehm misuse probe sandboxed)
  boehm_program(${name} neap_only/${name}.c)
endforeach()
boehm_test(beyond_boehm alone $<TARGET_FILE:boehm_beyond_boehm>)
boehm_test(environment environment $<TARGET_FILE:boehm_probe>)
boehm_test(exports exports $<TARGET_FILE:neap_gc>)
boehm_test(launcher launcher $<TARGET_FILE:neap_gc>)
boehm_test(refusals refusals $<TARGET_FILE:boehm_misuse>)
boehm_test(sandbox sandbox $<TARGET_FILE:boehm_sandboxed>)
