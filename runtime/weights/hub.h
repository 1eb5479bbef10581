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

/// Where the copy of `url` is kept, in `torch.hub`'s folder. PyTorch's and OpenMMLab's own files,
/// whose names hold their hashes, have the names that `torch.hub` gives them. Any other has a hash
/// of its URL in front, or one model would be taken for another.
fs::path cache_path_of(const std::string& url);

/// Returns `cache_path_of(url)`, once the file is there. A cached copy is used as it is, unless
/// Keel downloaded it and the server now has another version. A download is kept only if `check`
/// throws no InputError for it. If several processes call this at once, one downloads, and none
/// sees a partial file.
fs::path fetch_into_cache(const std::string& url,
                          const std::function<void(std::string_view)>& check, Log& log);

}  // namespace keel
