keel_executable(overheads overheads.cpp LINK keel_models)
