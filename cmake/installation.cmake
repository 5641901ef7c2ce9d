# Where things are installed. A wheel has the layout of a prefix too, once pip
# has moved its folders into the environment.
if(SKBUILD)
  set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
  set(TFPROF_INSTALL_ROOT ${SKBUILD_DATA_DIR})
else()
  set(CMAKE_INSTALL_BINDIR bin)
  set(TFPROF_INSTALL_ROOT .)
endif()
set(TFPROF_INSTALL_HELPERS ${TFPROF_INSTALL_ROOT}/${TFPROF_HELPER_SUBDIR})

# Libraries from a conda environment or a module are found without it being active.
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

# For small programs, and those that load the site's libraries: a copy of the C++
# runtime beside ours must not take the place of the one that those need.
function(tfprof_carry_runtime)
  foreach(target IN LISTS ARGN)
    target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL)
  endforeach()
endfunction()
