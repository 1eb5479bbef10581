// Models on Hugging Face's hub. Keel shares the cache of Hugging Face's own libraries, and follows
// their environment variables.
#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "runtime/core/files.h"
#include "runtime/core/log.h"

namespace keel {

class HubModel {
 public:
  static bool names_one(std::string_view location);

  /// `location` is hf://OWNER/NAME, perhaps with @REVISION. Throws InputError.
  explicit HubModel(const std::string& location);

  /// The path of one of the model's files in the cache, once it is there. A download is kept only
  /// if `check` throws no InputError for it. If the hub cannot be reached, the copy that was
  /// current last time is used. Throws InputError.
  fs::path fetch(const std::string& file, const std::function<void(std::string_view)>& check,
                 Log& log) const;

 private:
  fs::path update(const std::string& file, const std::function<void(std::string_view)>& check,
                  Log& log) const;
  /// The file as of the last update, or an empty path.
  fs::path cached(const std::string& file) const;

  std::string name_;
  std::string revision_;
  fs::path folder_;
};

}  // namespace keel
