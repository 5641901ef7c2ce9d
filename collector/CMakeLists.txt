tfprof_folder(collector PLAIN)
tfprof_folder(collector/core/process PLAIN USES base/os LIBRARIES Threads::Threads
  ${CMAKE_DL_LIBS})
tfprof_folder(collector/core/cpython PLAIN USES base/python collector
  collector/core/process)
tfprof_folder(collector/core/output PLAIN USES collector/core/process proto/layouts)
tfprof_folder(collector/core/recording PLAIN USES collector/core/output)
tfprof_folder(collector/core/session PLAIN USES collector/core/cpython
  collector/core/recording)
tfprof_folder(collector/sources/python_events PLAIN USES collector/core/cpython
  collector/core/output)
tfprof_folder(collector/sources/exchanges PLAIN USES collector collector/core/output)
tfprof_folder(collector/sources/ranges PLAIN USES collector/core/session)
tfprof_folder(collector/sources/memory PLAIN USES collector/core/session)
tfprof_folder(collector/sources/torch PLAIN USES collector/sources/memory
  collector/sources/ranges)
# GCC takes the files of the folder's one unit for headers.
target_compile_options(tfprof_collector_sources_torch PRIVATE
  $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
tfprof_folder(collector/sources/products PLAIN USES base/arithmetic collector/sources/torch)
tfprof_folder(collector/sources/traceme PLAIN USES collector/core/session)
tfprof_folder(collector/sources/gpu PLAIN USES collector/core/session
  collector/sources/ranges)
tfprof_folder(collector/sources/cuda PLAIN USES collector/sources/exchanges
  collector/sources/gpu LIBRARIES tfprof_cuda_headers tfprof_utfcpp)
tfprof_folder(collector/sources PLAIN USES collector/sources/cuda collector/sources/products
  collector/sources/traceme)

# The injected library takes every object of the folders above, as nothing in it
# calls the functions that they export. It carries its own C++ runtime, as a conda
# environment may have loaded an older one, and hides everything but its C interface.
get_directory_property(folders BUILDSYSTEM_TARGETS)
list(REMOVE_ITEM folders tfprof_collector)
list(TRANSFORM folders REPLACE "^.+$" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(tfprof_injected MODULE ${objects})
target_link_libraries(tfprof_injected PRIVATE ${folders})
target_link_options(tfprof_injected PRIVATE
  -static-libstdc++ -static-libgcc -Wl,--exclude-libs,ALL -Wl,-z,defs
  -Wl,-z,now -Wl,-z,nodelete -Wl,--gc-sections -Wl,-Bsymbolic
  -Wl,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(tfprof_injected PROPERTIES
  OUTPUT_NAME tfprof_collector
  LIBRARY_OUTPUT_DIRECTORY ${TFPROF_HELPER_DIR}
  LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)

add_executable(tfprof-cupti-trial sources/cuda/cupti_trial_main.cc)
target_link_libraries(tfprof-cupti-trial PRIVATE ${CMAKE_DL_LIBS})
add_executable(tfprof-cupti-check sources/cuda/cupti_check_main.cc)
target_link_libraries(tfprof-cupti-check PRIVATE tfprof_collector_sources_cuda)
tfprof_carry_runtime(tfprof-cupti-check tfprof-cupti-trial)
set_target_properties(tfprof-cupti-check tfprof-cupti-trial PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${TFPROF_HELPER_DIR})
install(TARGETS tfprof_injected tfprof-cupti-check tfprof-cupti-trial
        DESTINATION ${TFPROF_INSTALL_HELPERS})
configure_file(${PROJECT_SOURCE_DIR}/include/tfprof.h
               ${PROJECT_BINARY_DIR}/include/tfprof.h COPYONLY)
install(FILES ${PROJECT_SOURCE_DIR}/include/tfprof.h DESTINATION ${TFPROF_INSTALL_ROOT}/include)

file(GLOB_RECURSE hooks CONFIGURE_DEPENDS
     RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} python/*.py)
foreach(hook IN LISTS hooks)
  configure_file(${hook} ${TFPROF_HELPER_DIR}/${hook} COPYONLY)
endforeach()
install(DIRECTORY python DESTINATION ${TFPROF_INSTALL_HELPERS}
        PATTERN __pycache__ EXCLUDE)
if(SKBUILD)
  # So that scripts can import it without an agent too.
  install(FILES python/tfprof.py DESTINATION .)
endif()
