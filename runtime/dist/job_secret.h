#pragma once

#include <string>

namespace keel {

inline constexpr const char* kJobSecretVariable = "KEEL_JOB_SECRET";

/// The job's secret, from KEEL_JOB_SECRET or else from a file that only this user can read, which
/// is created if need be. Throws InputError if the secret is too short or others can read the file.
std::string find_job_secret();

/// A new secret, for a job whose launcher can hand it to every rank.
std::string make_job_secret();

}  // namespace keel
