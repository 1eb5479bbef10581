#include "models/text/lmdb_file.h"
#include "runtime/core/error.h"

namespace keel::text {

std::unique_ptr<LmdbFile> open_lmdb(const fs::path& path) {
  throw InputError("{}: this build of Keel has no LMDB\nBuild Keel where LMDB is installed.",
                   path.string());
}

}  // namespace keel::text
