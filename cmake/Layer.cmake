# Builds the current folder as the library sluice_<name>.
#
# The source root is on no include path. Each layer exports a link to its own folder instead, so
# including a layer that is not linked fails to compile.
function(sluice_layer name)
  cmake_parse_arguments(ARG "" "" "PUBLIC;PRIVATE" ${ARGN})
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(sluice_${name} STATIC ${sources})
  set(exported ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${exported})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${exported}/${name} SYMBOLIC)
  target_include_directories(sluice_${name} PUBLIC ${exported})
  target_link_libraries(sluice_${name} PUBLIC ${ARG_PUBLIC} PRIVATE ${ARG_PRIVATE})
endfunction()
