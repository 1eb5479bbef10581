#pragma once

#include <memory>

#include "models/data/image_task.h"

namespace keel::clips {

/// The endings of the names of video files.
const std::vector<std::string>& video_extensions();

/// For `Task::open_movie`: null unless the file is named like a video. `task` must outlive it.
std::unique_ptr<Movie> open_movie(const ImageTask& task, const fs::path& input);

}  // namespace keel::clips
