# Each library comes from the system, or else from a pinned release. The interface target wavesmith_libraries has them all.
include(FetchContent)

# Sets NAME_SOURCE_DIR. The library's own CMake project is not run, so it adds no targets, options or install rules.
macro(wavesmith_fetch name repository commit)
  FetchContent_Declare(${name} GIT_REPOSITORY https://github.com/${repository}.git GIT_TAG ${commit} SOURCE_SUBDIR none)
  FetchContent_MakeAvailable(${name})
endmacro()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
find_package(Threads REQUIRED)

execute_process(COMMAND ${Python_EXECUTABLE} -c "import jinja2, jsonschema, xxhash" RESULT_VARIABLE lacking ERROR_QUIET)
if(lacking)
  message(FATAL_ERROR "The generator needs 'pip install jinja2 jsonschema xxhash' for ${Python_EXECUTABLE}. "
                      "-DPython_EXECUTABLE=PATH chooses another Python.")
endif()

add_library(wavesmith_libraries INTERFACE)
target_compile_definitions(wavesmith_libraries INTERFACE XXH_INLINE_ALL MSGPACK_NO_BOOST)

# fmt.cpp suits these versions.
find_package(fmt 9 QUIET)
if(fmt_FOUND AND fmt_VERSION VERSION_LESS 11)
  get_target_property(fmt_headers fmt::fmt INTERFACE_INCLUDE_DIRECTORIES)
  set(WAVESMITH_FMT_SOURCE ${CMAKE_CURRENT_LIST_DIR}/fmt.cpp)
else()
  wavesmith_fetch(fmt fmtlib/fmt 208219daff58f2a7438f6931cc2ddc358acf33ef) # 12.2.1
  set(fmt_headers ${fmt_SOURCE_DIR}/include)
  set(WAVESMITH_FMT_SOURCE ${fmt_SOURCE_DIR}/src/format.cc)
  # Since 11, the light <fmt/core.h> has fmt::format only on request.
  target_compile_definitions(wavesmith_libraries INTERFACE FMT_DEPRECATED_HEAVY_CORE)
endif()

find_package(CLI11 2.1 QUIET)
if(CLI11_FOUND)
  get_target_property(cli11_headers CLI11::CLI11 INTERFACE_INCLUDE_DIRECTORIES)
else()
  wavesmith_fetch(cli11 CLIUtils/CLI11 cbd58a3696887b34c70949aef21a71735a0c2ad5) # 2.7.2
  set(cli11_headers ${cli11_SOURCE_DIR}/include)
endif()

# Distributions ship the next three with no CMake package, or with one that asks for Boost.
find_path(xxhash_headers xxhash.h NO_CACHE)
if(NOT xxhash_headers)
  wavesmith_fetch(xxhash Cyan4973/xxHash c87183a77d67f7d37e3d2d1b7eaac5e7c695e4f0) # 0.8.4
  set(xxhash_headers ${xxhash_SOURCE_DIR})
endif()

find_path(msgpack_headers msgpack.hpp NO_CACHE)
if(NOT msgpack_headers)
  wavesmith_fetch(msgpack msgpack/msgpack-c e1b8bc889d0c16714fc9236af4b954cbfa182be4) # cpp-9.0.0
  set(msgpack_headers ${msgpack_SOURCE_DIR}/include)
endif()

find_path(yaml_headers yaml.h NO_CACHE)
find_library(yaml_library NAMES libyaml.a NO_CACHE)
if(yaml_headers AND yaml_library)
  set(WAVESMITH_YAML $<BUILD_INTERFACE:${yaml_library}> $<INSTALL_INTERFACE:yaml>)
else()
  wavesmith_fetch(yaml yaml/libyaml 2c891fc7a770e8ba2fec34fc6b545c672beb37e6) # 0.2.5
  set(yaml_headers ${yaml_SOURCE_DIR}/include)
  enable_language(C)
  file(GLOB yaml_sources ${yaml_SOURCE_DIR}/src/*.c)
  add_library(wavesmith_yaml OBJECT ${yaml_sources})
  target_include_directories(wavesmith_yaml PRIVATE ${yaml_headers})
  target_compile_options(wavesmith_yaml PRIVATE -w)
  target_compile_definitions(wavesmith_yaml PRIVATE YAML_VERSION_MAJOR=0 YAML_VERSION_MINOR=2 YAML_VERSION_PATCH=5
                                                    YAML_VERSION_STRING="0.2.5")
  set(WAVESMITH_YAML_OBJECTS $<TARGET_OBJECTS:wavesmith_yaml>)
endif()

target_include_directories(wavesmith_libraries SYSTEM INTERFACE ${fmt_headers} ${cli11_headers} ${xxhash_headers}
                                                                ${msgpack_headers} ${yaml_headers})

if(WAVESMITH_PYTHON)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
  find_package(nanobind CONFIG REQUIRED)
endif()

if(WAVESMITH_TESTS)
  find_package(Catch2 QUIET)
  if(NOT TARGET Catch2::Catch2WithMain)
    FetchContent_Declare(catch2 GIT_REPOSITORY https://github.com/catchorg/Catch2.git
                         GIT_TAG 08092139210881f01a34e60c5f2fd6afa0ea4024) # 3.16.1
    FetchContent_MakeAvailable(catch2)
  endif()
endif()
