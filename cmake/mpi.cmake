# For the tests' MPI jobs. FindMPI finds only one of Open MPI and MPICH.
# This asks every compiler wrapper on the PATH for its flags, and defines the
# targets tfprof_mpi_openmpi and tfprof_mpi_mpich for those that exist.
# TFPROF_MPI_FLAVORS lists them.

set(TFPROF_MPI_WRAPPERS "mpicc;mpicc.openmpi;mpicc.mpich" CACHE STRING
    "MPI compiler wrappers to build the tests' MPI jobs with")

set(TFPROF_MPI_FLAVORS "")
foreach(name IN LISTS TFPROF_MPI_WRAPPERS)
  unset(wrapper)
  find_program(wrapper ${name} NO_CACHE)
  if(NOT wrapper)
    continue()
  endif()
  execute_process(COMMAND ${wrapper} -show OUTPUT_VARIABLE command ERROR_QUIET
                  OUTPUT_STRIP_TRAILING_WHITESPACE)
  separate_arguments(flags UNIX_COMMAND "${command}")

  set(includes ${flags})
  list(FILTER includes INCLUDE REGEX "^-I")
  list(TRANSFORM includes REPLACE "^-I" "")
  set(flavor "")
  foreach(dir IN LISTS includes)
    if(NOT flavor AND EXISTS ${dir}/mpi.h)
      file(STRINGS ${dir}/mpi.h marks REGEX "define +(OPEN_MPI|MPICH_VERSION)")
      if(marks MATCHES "OPEN_MPI")
        set(flavor openmpi)
      elseif(marks MATCHES "MPICH_VERSION")
        set(flavor mpich)
      endif()
    endif()
  endforeach()
  if(NOT flavor OR flavor IN_LIST TFPROF_MPI_FLAVORS)
    continue()
  endif()

  set(libraries ${flags})
  list(FILTER libraries INCLUDE REGEX "^-(L|l|Wl,|pthread)")
  add_library(tfprof_mpi_${flavor} INTERFACE IMPORTED GLOBAL)
  target_include_directories(tfprof_mpi_${flavor} INTERFACE ${includes})
  target_link_libraries(tfprof_mpi_${flavor} INTERFACE ${libraries})
  target_compile_definitions(tfprof_mpi_${flavor} INTERFACE
                             OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
  list(APPEND TFPROF_MPI_FLAVORS ${flavor})
endforeach()
