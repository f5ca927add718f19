// Each generation has its own words for the same requests: glc, sc0 sc1 and scope:SCOPE_SYS, for one.
#include <algorithm>
#include <bit>

#include "lower/rewrite.hpp"
#include "wavesmith/names.hpp"

namespace wavesmith::lowering {
namespace {

std::optional<CachePolicy::Access> access_of(const Opcode& opcode) {
  if (!opcode.is(Trait::load))
    return opcode.is(Trait::store) ? std::optional(CachePolicy::Access::Store) : std::nullopt;
  const bool atomic = opcode.is(Trait::store) && !opcode.is(Trait::to_lds) && !opcode.is(Trait::from_lds);
  return atomic ? CachePolicy::Access::Atomic : CachePolicy::Access::Load;
}

bool sets_modifier_of(std::span<const Operand> words, const Operand& operand) {
  return operand.kind == Operand::Kind::Modifier && std::ranges::contains(words, operand.modifier, &Operand::modifier);
}

// One or two policies that ask for all that is needed, and for the least else.
std::optional<Operands> weakest_cover(const std::vector<CachePolicy>& choices, uint8_t needed) {
  std::optional<Operands> best;
  std::pair<int, int> least{};
  for (auto one = choices.begin(); one != choices.end(); ++one) {
    for (auto other = one; other != choices.end(); ++other) {
      const auto meanings = static_cast<uint8_t>(one->meanings | other->meanings);
      const std::pair cost{std::popcount(meanings), int{!one->words.empty()} + int{!other->words.empty()}};
      const auto clashes = [&](const Operand& word) { return sets_modifier_of(one->words, word); };
      if ((meanings & needed) != needed || (best && cost >= least) || std::ranges::any_of(other->words, clashes))
        continue;
      least = cost;
      best.emplace().append(one->words);
      best->append(other->words);
    }
  }
  return best;
}

}  // namespace

void translate_cache_policy(const Chip& chip, Instruction& instruction, uint8_t also) {
  const uint16_t row = chip.find(instruction.mnemonic);
  const auto access = access_of(chip.opcodes[row]);
  if (!access) return;
  const auto is_given = [&](const Operand& word) { return std::ranges::count(instruction.operands, word) != 0; };
  const auto is_taken = [&](const Operand& word) { return takes_modifier(chip, row, word.modifier); };

  std::vector<CachePolicy> choices{CachePolicy{}};
  std::vector<Operand> understood;
  uint8_t needed = also;
  for (const CachePolicy& policy : cache_policies()) {
    if (policy.access != *access) continue;
    if (std::ranges::all_of(policy.words, is_taken)) choices.push_back(policy);
    if (!std::ranges::all_of(policy.words, is_given)) continue;
    needed |= policy.meanings;
    understood.insert(understood.end(), policy.words.begin(), policy.words.end());
  }
  if (also == 0 && std::ranges::all_of(understood, is_taken)) return;
  const auto words = weakest_cover(choices, needed);
  if (!words) return;

  // A word that is not understood stays, even beside another for the same field: validation then reports it.
  Operands kept;
  for (const Operand& operand : instruction.operands) {
    const bool replaced =
        std::ranges::count(understood, operand) != 0 && (!is_taken(operand) || sets_modifier_of(*words, operand));
    if (!replaced) kept.push_back(operand);
  }
  kept.append(*words);
  instruction.operands = std::move(kept);
}

}  // namespace wavesmith::lowering
