#include "wavesmith/schedule.hpp"

#include "schedule/passes.hpp"
#include "schedule/verifier.hpp"
#include "waits/opaque.hpp"
#include "wavesmith/check.hpp"
#include "wavesmith/lower.hpp"

namespace wavesmith {
namespace {

void reorder_with_waits(Program& program, Analysis& analysis) {
  const Obligations obligations = strip_waits(program, analysis);
  const std::vector<uint32_t> origin = reorder(program, analysis, obligations);
  place_waits(program, analysis, obligations, origin,
              [&](std::vector<PlacedWait>& waits) { merge_waits(analysis, waits); });
}

std::vector<Diagnostic> faults_of(const Analysis& analysis, const Verifier& verifier) {
  std::vector<Diagnostic> faults = verifier.judge(analysis);
  for (Diagnostic& fault : faults) fault.message.insert(0, "wavesmith's own schedule failed verification: ");
  for (Finding& finding : check(analysis)) faults.push_back(std::move(finding.fault));
  return faults;
}

}  // namespace

Program scheduled(Program program, const ScheduleOptions& options) {
  lower(program);
  Analysis analysis(program);
  const Verifier verifier(analysis);
  if (options.keep_order || has_opaque_operands(analysis.facts)) {
    repair(program, analysis);
  } else {
    reorder_with_waits(program, analysis);
  }
  if (std::vector<Diagnostic> faults = faults_of(analysis, verifier); !faults.empty()) throw Error(std::move(faults));
  return program;
}

void schedule(Program& program, const ScheduleOptions& options) { program = scheduled(program, options); }

}  // namespace wavesmith
