# What gets installed. Every path in it is relative, so that an installed tree can be moved.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/neap)

install(TARGETS neap neap_static EXPORT neap-targets
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/runtime/include/neap TYPE INCLUDE
        FILES_MATCHING PATTERN *.h)

write_basic_package_version_file(neap-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT neap-targets NAMESPACE neap:: DESTINATION ${package_dir})
install(FILES neap-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/neap-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH lib_to_include ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN NEAP_URCU_LDFLAGS " " urcu_flags)
configure_file(neap.pc.in neap.pc @ONLY)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/neap.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR DEB)
  set(CPACK_SOURCE_GENERATOR "")
  set(CPACK_PACKAGE_CONTACT "The Neap project")
  set(CPACK_PACKAGE_DESCRIPTION "The shared and static libraries, and their header.")
  set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
  set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
  set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
  set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
  set(CPACK_DEBIAN_PACKAGE_RECOMMENDS liburcu-dev) # for linking libneap.a
  include(CPack)
endif()
