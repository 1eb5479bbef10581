#include "runtime/core/error.h"
#include "runtime/http/request.h"

namespace keel {

HttpReply send_request(const HttpRequest& /*request*/, const std::stop_token& /*stop*/) {
  throw InputError("this Keel was built without libcurl");
}

}  // namespace keel
