#include "runtime/core/error.h"
#include "runtime/weights/download.h"

namespace keel {

Download download(const DownloadRequest& /*request*/, Log& /*log*/) {
  throw InputError("this Keel was built without libcurl and OpenSSL");
}

}  // namespace keel
