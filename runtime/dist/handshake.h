// The start of every connection to a job's store. Each end proves that it has the job's
// credentials, by an HMAC of both ends' random challenges. The server's proof comes last, so a
// stranger gets none.
#pragma once

#include <cstdint>
#include <string>

#include "runtime/dist/job.h"

namespace keel {

enum class Admission : std::uint8_t {
  admitted,
  other_secret,
  other_job,
  /// The other end is not Keel.
  stranger,
  /// It hung up, or said nothing.
  no_answer
};

Admission greet(const Descriptor& server, const Credentials& credentials);
Admission admit(const Descriptor& client, const Credentials& credentials);

/// Returns 32 random bytes.
std::string unguessable_bytes();

}  // namespace keel
