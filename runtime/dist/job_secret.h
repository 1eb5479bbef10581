#pragma once

#include <string>

namespace keel {

inline constexpr const char* kJobSecretVariable = "KEEL_JOB_SECRET";

/// From that variable, or else from a file that only this user can read, which it makes if need be.
/// Throws InputError for one that is too short or that others can read.
std::string find_job_secret();

/// For a job whose launcher can hand it to every rank.
std::string make_job_secret();

}  // namespace keel
