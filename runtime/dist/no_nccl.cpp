// Takes the place of nccl.cpp in a build without CUDA.

#include "runtime/core/error.h"
#include "runtime/dist/nccl.h"

namespace keel {

c10::intrusive_ptr<c10d::Backend> connect_nccl(const Meeting& /*meeting*/, c10::Device /*device*/) {
  throw InternalError("internal error: this build has no NCCL");
}

}  // namespace keel
