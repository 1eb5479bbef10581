#include "tests/support/scratch.h"

#include <cstdlib>

#include <unistd.h>

#include "runtime/core/error.h"

namespace keel {

Scratch::Scratch() {
  std::string pattern = fs::temp_directory_path() / "keel-test-XXXXXX";
  if (!mkdtemp(pattern.data())) throw ResourceError("cannot create {}", pattern);
  path_ = fs::canonical(pattern);
}

Scratch::~Scratch() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path Scratch::write(const fs::path& name, std::string_view bytes) const {
  fs::path file = path_ / name;
  fs::create_directories(file.parent_path());
  OutputFile(file).write(bytes);
  return file;
}

std::string contents_of(const fs::path& path) { return read_file(path, kGibibyte); }

}  // namespace keel
