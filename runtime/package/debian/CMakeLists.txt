# The Debian packages that cpack makes, one from each install component.

set(CPACK_GENERATOR DEB)
set(CPACK_SOURCE_GENERATOR "")
set(CPACK_PACKAGE_CONTACT "The Neap project") # there is no address: see lintian-overrides
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SOURCE neap)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
set(CPACK_DEBIAN_PACKAGE_CONTROL_STRICT_PERMISSION ON)
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/finish.cmake)

# EXCLUDE_FROM_ALL keeps Debian's own files out of a plain `cmake --install`.
macro(debian_package component name section description)
  list(APPEND CPACK_COMPONENTS_ALL ${component})
  string(TOUPPER CPACK_DEBIAN_${component} setting)
  set(${setting}_PACKAGE_NAME ${name})
  set(${setting}_PACKAGE_SECTION ${section})
  set(${setting}_DESCRIPTION "${description}")
  install(FILES copyright changelog DESTINATION share/doc/${name}
          COMPONENT ${component} EXCLUDE_FROM_ALL)
  install(FILES lintian-overrides RENAME ${name} DESTINATION share/lintian/overrides
          COMPONENT ${component} EXCLUDE_FROM_ALL)
endmacro()

set(library libneap${PROJECT_VERSION_MAJOR})
debian_package(neap_runtime ${library} libs
               "The shared library, for programs that are linked with Neap.")
set(CPACK_DEBIAN_NEAP_RUNTIME_PACKAGE_CONTROL_EXTRA ${CMAKE_CURRENT_SOURCE_DIR}/triggers)

debian_package(neap_development libneap-dev libdevel
               "The headers, the static library, and the files for pkg-config and CMake.")
set(CPACK_DEBIAN_NEAP_DEVELOPMENT_PACKAGE_DEPENDS "${library} (= ${PROJECT_VERSION}), liburcu-dev")

if(TARGET neap-bench)
  debian_package(neap_tools neap-tools devel
                 "neap-run, which runs programs for the Boehm collector on Neap, and neap-bench.")
endif()

# Release 1.0 was one package, `neap`. All three take over files from it. The library also removes
# it, and stands in for it, because packages that were built against it depend on that name.
set(CPACK_DEBIAN_PACKAGE_REPLACES neap)
set(CPACK_DEBIAN_NEAP_RUNTIME_PACKAGE_CONFLICTS neap)
set(CPACK_DEBIAN_NEAP_RUNTIME_PACKAGE_PROVIDES "neap (= ${PROJECT_VERSION})")

include(CPack)
