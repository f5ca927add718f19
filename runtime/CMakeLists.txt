file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
set(tables ${WAVESMITH_GENERATED_FILES})
list(FILTER tables INCLUDE REGEX "/generated/tables/[^/]*\\.cpp$")

add_library(wavesmith_runtime STATIC ${sources} ${tables} ${WAVESMITH_FMT_SOURCE} ${WAVESMITH_YAML_OBJECTS})
add_library(wavesmith::runtime ALIAS wavesmith_runtime)
add_dependencies(wavesmith_runtime wavesmith_generate)
target_compile_features(wavesmith_runtime PUBLIC cxx_std_23)
target_include_directories(wavesmith_runtime PUBLIC $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>
                                                    $<BUILD_INTERFACE:${WAVESMITH_GENERATED}> PRIVATE src)
target_link_libraries(wavesmith_runtime PRIVATE $<BUILD_INTERFACE:wavesmith_libraries> ${WAVESMITH_YAML})

file(GLOB commands CONFIGURE_DEPENDS cli/*.cpp)
add_executable(wavesmith ${commands})
target_link_libraries(wavesmith PRIVATE wavesmith::runtime wavesmith_libraries Threads::Threads)
set_property(SOURCE cli/main.cpp PROPERTY COMPILE_DEFINITIONS WAVESMITH_VERSION="${PROJECT_VERSION}")
if(WAVESMITH_STATIC_COMMAND)
  target_link_options(wavesmith PRIVATE -static)
endif()

if(WAVESMITH_PYTHON)
  add_subdirectory(python)
endif()
