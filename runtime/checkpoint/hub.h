#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "runtime/core/files.h"
#include "runtime/core/log.h"

namespace keel {

/// Whether a location is a URL, or a name such as `torchvision://resnet50`, and not a path.
bool is_remote(std::string_view location);

/// The HTTP URL that MMEngine takes a remote location to mean. Throws InputError.
std::string url_of(const std::string& location);

/// Where `torch.hub` keeps its copy of `url`. The names that every model on Hugging Face has get a
/// prefix, or one model would be taken for another.
fs::path cache_path_of(const std::string& url);

/// Downloads `url` to that path, which it returns, unless a file is there. A download is kept only
/// if it has the hash that its name gives, and `check` throws no InputError for it. Of processes
/// that call this at once, one downloads, and none sees a part of the file.
fs::path fetch_into_cache(const std::string& url,
                          const std::function<void(std::string_view)>& check, Log& log);

}  // namespace keel
