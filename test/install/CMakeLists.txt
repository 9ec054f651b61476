# SPDX-License-Identifier: BSD-3-Clause
# A user's project. Its sources are copied beside it from contrib/examples and test/libraries.
cmake_minimum_required(VERSION 3.13)
project(consumer C)

find_package(MPI REQUIRED)
find_package(Agate ${WANTED} REQUIRED COMPONENTS ${LAYER})

add_executable(plain heat.c)
target_link_libraries(plain Agate::agate MPI::MPI_C m)

# In the wrong order, which must not matter.
add_executable(linked heat.c)
target_link_libraries(linked MPI::MPI_C Agate::${LAYER} m)

# Agate's <mpi-ext.h> must be found ahead of Open MPI's, in this order too.
add_executable(aware aware.c)
foreach(vendor cuda rocm)
  string(TOUPPER ${vendor} name)
  if(EXISTS "${Agate_COMPONENT_DIR}/agate_accelerator_${vendor}.so")
    target_compile_definitions(aware PRIVATE WANTS_${name})
  endif()
endforeach()
target_link_libraries(aware MPI::MPI_C Agate::${LAYER})

add_library(agate_accelerator_example MODULE example.c)
set_target_properties(agate_accelerator_example PROPERTIES PREFIX "")
target_link_libraries(agate_accelerator_example Agate::headers)
install(TARGETS agate_accelerator_example DESTINATION "${Agate_COMPONENT_DIR}")
