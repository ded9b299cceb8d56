# Each test is a case of the script `check`, with a compiler and its flags.

add_library(optimiser_driver OBJECT driver.c)
target_include_directories(optimiser_driver PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(optimiser_driver PRIVATE neap)

function(optimiser_test)
  string(JOIN "_" name optimiser ${ARGN})
  string(REPLACE "_-" "_" name ${name})
  add_test(NAME ${name} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check ${ARGN})
  set_tests_properties(${name} PROPERTIES LABELS optimiser TIMEOUT 300
    ENVIRONMENT "LIBRARY=$<TARGET_FILE:neap>;DRIVER=$<TARGET_OBJECTS:optimiser_driver>")
endfunction()

foreach(compiler gcc clang)
  foreach(level 0 1 2 3 s g)
    optimiser_test(loops ${compiler} -O${level})
  endforeach()
  optimiser_test(loops ${compiler} -O2 -flto)
endforeach()
optimiser_test(loops gcc -Ofast)
optimiser_test(loops clang -Oz)
optimiser_test(loops g++ -O2)
optimiser_test(control gcc -O2)

optimiser_test(options gcc)
find_program(OLD_GCC gcc-11) # the header treats it differently, and not every distribution has it
if(OLD_GCC)
  optimiser_test(options gcc-11)
endif()

# The script builds this its own way. Here it meets the strict warnings and clang-tidy.
add_library(optimiser_options OBJECT options.c)
target_link_libraries(optimiser_options PRIVATE neap)

# The CMake target's option alone, without the header's pragma, as for code that precedes it.
add_custom_command(OUTPUT loops.c callers.c COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/generate
                   DEPENDS generate)
add_executable(optimiser_by_target loops.c callers.c)
target_include_directories(optimiser_by_target PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_definitions(optimiser_by_target PRIVATE NEAP_ALLOW_HIDDEN_POINTERS)
target_compile_options(optimiser_by_target PRIVATE -g0 -Wno-missing-prototypes)
target_link_libraries(optimiser_by_target PRIVATE optimiser_driver neap)
add_test(NAME optimiser_by_target COMMAND optimiser_by_target)
set_tests_properties(optimiser_by_target PROPERTIES LABELS optimiser
                     PASS_REGULAR_EXPRESSION "^0 of [1-9]")
