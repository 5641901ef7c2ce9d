add_executable(cuda-sample cuda_sample.cc)
target_link_libraries(cuda-sample
  PRIVATE tfprof_cuda_headers Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(cuda-sample PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${TFPROF_HELPER_DIR})
install(TARGETS cuda-sample DESTINATION ${TFPROF_INSTALL_HELPERS})
tfprof_carry_runtime(cuda-sample)
