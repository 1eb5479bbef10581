# Only ./dev bench builds these.
foreach(name overheads loading tiny)
  keel_executable(${name} ${name}.cpp LINK keel_models)
  set_target_properties(${name} PROPERTIES EXCLUDE_FROM_ALL ON)
endforeach()
