find_package(GTest CONFIG REQUIRED)

set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*.cc)
add_executable(unit-tests ${unit_tests})
target_link_libraries(unit-tests PUBLIC GTest::gmock_main)
tfprof_use_all_folders(unit-tests)
# Several files are compiled as one unit, so each has a namespace of its own. They take
# far longer to optimise than to run, and the precompiled headers are optimised.
set_target_properties(unit-tests PROPERTIES
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 11 DISABLE_PRECOMPILE_HEADERS ON)
target_compile_options(unit-tests PRIVATE -O0)
add_test(NAME unit-tests COMMAND unit-tests --gtest_brief=1)

if(TFPROF_SANITIZE)
  add_subdirectory(fuzz)
else()
  add_executable(ring-tests-tsan EXCLUDE_FROM_ALL unit/ring_test.cc
    ../collector/core/output/ring_writer.cc ../node_agent/ring/ring_reader.cc)
  target_compile_options(ring-tests-tsan PRIVATE -fsanitize=thread)
  target_link_options(ring-tests-tsan PRIVATE -fsanitize=thread)
  target_link_libraries(ring-tests-tsan PRIVATE tfprof_base_process GTest::gtest_main)
endif()

foreach(name like_nccl like_nfs no_locks skewed_clock slow_flush)
  add_library(${name} MODULE programs/${name}.cc)
  target_link_libraries(${name} PRIVATE ${CMAKE_DL_LIBS})
endforeach()
target_link_libraries(like_nccl PRIVATE tfprof_cuda_headers)

add_library(c10_cuda MODULE programs/torch_gpu_allocator.cc)

foreach(flavor IN LISTS TFPROF_MPI_FLAVORS)
  add_executable(mpi-sum.${flavor} programs/mpi_sum.cc)
  target_link_libraries(mpi-sum.${flavor} PRIVATE tfprof_mpi_${flavor})
endforeach()

add_subdirectory(stand_in)
