cmake_minimum_required(VERSION 4.4)
project(gemm LANGUAGES CXX)

set(WAVESMITH_SOURCE "" CACHE PATH "A checkout of wavesmith, to build along with this in place of an installed copy")
if(WAVESMITH_SOURCE)
  add_subdirectory(${WAVESMITH_SOURCE} wavesmith EXCLUDE_FROM_ALL)
else()
  find_package(wavesmith 0.1 REQUIRED)
endif()

add_executable(gemm gemm.cpp)
target_link_libraries(gemm PRIVATE wavesmith::runtime)
