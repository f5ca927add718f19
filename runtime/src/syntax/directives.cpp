// The directives for symbols, sections, alignment and data.
#include <elf.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "object/elf.hpp"
#include "syntax/reader.hpp"
#include "wavesmith/limits.hpp"

namespace wavesmith {
namespace {

// The alignment directives' variant is the width of the fill, plus this if the operand is an exponent.
constexpr int kPowerOfTwo = 16;

constexpr auto kKnownSections = std::to_array<SectionSource>({
    {".text", SHT_PROGBITS, SHF_ALLOC | SHF_EXECINSTR},
    {".rodata", SHT_PROGBITS, SHF_ALLOC},
    {".data", SHT_PROGBITS, SHF_ALLOC | SHF_WRITE},
    {".bss", SHT_NOBITS, SHF_ALLOC | SHF_WRITE},
    {".note", SHT_NOTE},
});

// A word such as @function, which can also be written with % or #, or in quotes.
template <size_t Size>
uint32_t keyword(Scanner& scanner, const std::array<ElfWord, Size>& known) {
  if (!scanner.accept('@') && !scanner.accept('%')) scanner.accept('#');
  const Scanner start = scanner;
  const std::string_view word = parse_symbol_name(scanner);
  std::string choices;
  for (const ElfWord& entry : known) {
    if (entry.word == word) return entry.value;
    choices += fmt::format("{}{}", choices.empty() ? "" : ", ", entry.word);
  }
  start.fail("expected one of " + choices);
}

uint64_t section_flags(Scanner& scanner) {
  constexpr auto kWords =
      std::to_array<ElfWord>({{"alloc", SHF_ALLOC}, {"write", SHF_WRITE}, {"execinstr", SHF_EXECINSTR}});
  uint64_t flags = 0;
  if (scanner.peek() == '#') {
    do {
      flags |= keyword(scanner, kWords);
    } while (scanner.accept(','));
    return flags;
  }
  const Scanner start = scanner;
  for (const char letter : parse_string(scanner)) {
    const auto* found = std::find_if(kSectionFlags.begin(), kSectionFlags.end(),
                                     [&](const ElfWord& flag) { return flag.word[0] == letter; });
    if (found == kSectionFlags.end()) start.fail(fmt::format("the section flag '{}' is not supported", letter));
    flags |= found->value;
  }
  return flags;
}

template <class Read>
void each_item(Scanner& scanner, Read read) {
  if (scanner.at_end()) return;
  do {
    read();
  } while (scanner.accept(','));
}

}  // namespace

void Reader::directive(Scanner& scanner, std::string_view name) {
  // clang-format off
  static constexpr auto kHandlers = std::to_array<Handler>({
      {".set", &Reader::set}, {".equ", &Reader::set}, {".equiv", &Reader::set, 1},
      {".globl", &Reader::bind, STB_GLOBAL}, {".global", &Reader::bind, STB_GLOBAL}, {".weak", &Reader::bind, STB_WEAK},
      {".local", &Reader::bind, STB_LOCAL},
      {".protected", &Reader::set_visibility, STV_PROTECTED}, {".hidden", &Reader::set_visibility, STV_HIDDEN},
      {".internal", &Reader::set_visibility, STV_INTERNAL},
      {".type", &Reader::set_type}, {".size", &Reader::set_size}, {".comm", &Reader::common}, {".lcomm", &Reader::common, 1},
      {".text", &Reader::known_section, 0}, {".rodata", &Reader::known_section, 1}, {".data", &Reader::known_section, 2},
      {".bss", &Reader::known_section, 3}, {".section", &Reader::section}, {".pushsection", &Reader::section, 1},
      {".previous", &Reader::earlier_section}, {".popsection", &Reader::earlier_section, 1},
      {".align", &Reader::align, 1}, {".balign", &Reader::align, 1}, {".balignw", &Reader::align, 2},
      {".balignl", &Reader::align, 4}, {".p2align", &Reader::align, kPowerOfTwo + 1},
      {".p2alignw", &Reader::align, kPowerOfTwo + 2}, {".p2alignl", &Reader::align, kPowerOfTwo + 4},
      {".org", &Reader::origin}, {".fill", &Reader::fill, 1}, {".zero", &Reader::fill}, {".space", &Reader::fill},
      {".skip", &Reader::fill},
      {".byte", &Reader::values, 1}, {".short", &Reader::values, 2}, {".2byte", &Reader::values, 2},
      {".value", &Reader::values, 2}, {".long", &Reader::values, 4}, {".int", &Reader::values, 4},
      {".4byte", &Reader::values, 4}, {".quad", &Reader::values, 8}, {".8byte", &Reader::values, 8},
      {".float", &Reader::floats, 4}, {".single", &Reader::floats, 4}, {".double", &Reader::floats, 8},
      {".ascii", &Reader::strings}, {".asciz", &Reader::strings, 1}, {".string", &Reader::strings, 1},
      {".uleb128", &Reader::leb128}, {".sleb128", &Reader::leb128, 1}, {".incbin", &Reader::include_bytes},
      {".error", &Reader::raise}, {".err", &Reader::raise},
      {".ident", &Reader::pass_over}, {".addrsig", &Reader::pass_over}, {".addrsig_sym", &Reader::pass_over},
      {".extern", &Reader::pass_over}, {".file", &Reader::pass_over}, {".loc", &Reader::pass_over},
      {".print", &Reader::pass_over}, {".warning", &Reader::pass_over},
  });
  // clang-format on
  const Handler* handler = find_handler(kHandlers, name.starts_with(".cfi_") ? ".loc" : name);
  if (handler == nullptr) throw SyntaxError{name.data(), fmt::format("unknown directive '{:.60}'", name)};
  (this->*handler->read)(scanner, handler->variant);
  expect_end(scanner);
}

Operand Reader::whole_number(Scanner& scanner) {
  const Scanner start = scanner;
  const Operand value = parse_expression(scanner, data_.symbols);
  if (value.kind == Operand::Kind::Float) start.fail("expected an integer");
  return value;
}

// As in LLVM, a symbol that is set to a floating-point number holds the bits of a double.
void Reader::assign(Scanner& scanner, std::string_view name) {
  if (name == ".") return origin(scanner, 0);
  const Operand value = parse_expression(scanner, data_.symbols);
  expect_end(scanner);
  emit(directive::Assignment{data_.symbols.assign(name, value)});
  ++data_.assignments;
}

void Reader::set(Scanner& scanner, int once) {
  const Scanner start = scanner;
  const std::string_view name = parse_symbol_name(scanner);
  if (once != 0 && is_variable(data_.symbols, name)) start.fail("this symbol is already defined");
  scanner.expect(',');
  assign(scanner, name);
}

Symbol& Reader::named_symbol(Scanner& scanner) {
  return data_.symbols[data_.symbols.intern(parse_symbol_name(scanner))];
}

void Reader::bind(Scanner& scanner, int binding) {
  each_item(scanner, [&] {
    Symbol& symbol = named_symbol(scanner);
    symbol.binding = binding;
    symbol.declared_local = binding == STB_LOCAL;
  });
  emit();
}

void Reader::set_visibility(Scanner& scanner, int visibility) {
  each_item(scanner, [&] { named_symbol(scanner).visibility = visibility; });
  emit();
}

void Reader::set_type(Scanner& scanner, int /*unused*/) {
  Symbol& symbol = named_symbol(scanner);
  scanner.accept(',');
  symbol.type = keyword(scanner, kSymbolTypes);
  emit();
}

void Reader::set_size(Scanner& scanner, int /*unused*/) {
  const SymbolId symbol = data_.symbols.intern(parse_symbol_name(scanner));
  scanner.expect(',');
  emit(directive::Size{symbol, whole_number(scanner)});
}

uint32_t Reader::alignment(Scanner& scanner) {
  const Scanner start = scanner;
  const uint32_t bytes = std::max<int64_t>(1, integer_in(scanner, 0, limits::kAlignment, "an alignment"));
  if (!std::has_single_bit(bytes)) start.fail("an alignment must be a power of two");
  return bytes;
}

// Common symbols of one name in several inputs are weak, so that they become one.
void Reader::common(Scanner& scanner, int local) {
  const SymbolId id = data_.symbols.intern(parse_symbol_name(scanner));
  scanner.expect(',');
  const uint32_t size = integer_in(scanner, 0, limits::kObjectBytes, "the size");
  const uint32_t step = scanner.accept(',') ? alignment(scanner) : 1;
  data_.symbols.define_label(id);
  Symbol& symbol = data_.symbols[id];
  symbol.type = STT_OBJECT;
  if (local == 0 && !symbol.declared_local) symbol.binding = STB_WEAK;
  emit(directive::Elsewhere{section_named(".bss"), step, id, size, {}});
}

uint32_t Reader::section_named(std::string_view name) {
  if (name == data_.sections[0].name) return 0;
  if (const auto found = state_.section_indices.find(name); found != state_.section_indices.end()) return found->second;
  if (data_.sections.size() == limits::kSections) {
    give_up(statements_->code.data(), fmt::format("the program has more than {} sections", limits::kSections));
  }
  const auto* known = std::find_if(kKnownSections.begin(), kKnownSections.end(),
                                   [&](const SectionSource& family) { return belongs_to(name, family.name); });
  SectionSource& section = data_.sections.emplace_back(known != kKnownSections.end() ? *known : SectionSource{});
  section.name = data_.arena.copy(name);
  if (section.type == SHT_NULL) section.type = SHT_PROGBITS;
  return state_.section_indices[section.name] = data_.sections.size() - 1;
}

void Reader::switch_to(uint32_t section) {
  state_.previous_section = std::exchange(state_.section, section);
  emit(directive::Section{section});
}

void Reader::known_section(Scanner& /*unused*/, int which) { switch_to(section_named(kKnownSections[which].name)); }

void Reader::section(Scanner& scanner, int push) {
  std::string_view name = scanner.rest().substr(0, scanner.rest().find_first_of(", \t"));
  if (name.empty() || name[0] == '"') {
    name = parse_symbol_name(scanner);
  } else {
    scanner.advance(name.size());
  }
  const uint32_t index = section_named(name);
  SectionSource& section = data_.sections[index];
  if (scanner.accept(',')) section.flags |= section_flags(scanner);
  if (scanner.accept(',')) section.type = keyword(scanner, kSectionTypes);
  if ((section.flags & SHF_MERGE) != 0 && scanner.accept(',')) {
    section.entry_size = integer_in(scanner, 1, limits::kAlignment, "the size of an entry");
  }
  // A group lets a linker drop repeated definitions. They are weak as well, so keeping them all is as right.
  if ((section.flags & SHF_GROUP) != 0 || scanner.rest().starts_with(",unique,"))
    scanner.advance(scanner.rest().size());
  section.flags &= ~uint64_t{SHF_GROUP};
  if (push != 0) state_.section_stack.emplace_back(state_.section, state_.previous_section);
  switch_to(index);
}

void Reader::earlier_section(Scanner& /*unused*/, int pop) {
  if (pop == 0) return switch_to(state_.previous_section);
  if (state_.section_stack.empty()) throw ValueError{".popsection has no .pushsection"};
  switch_to(state_.section_stack.back().first);
  state_.previous_section = state_.section_stack.back().second;
  state_.section_stack.pop_back();
}

int64_t Reader::fill_value(Scanner& scanner, unsigned width) {
  const Scanner start = scanner;
  const int64_t value = parse_integer(scanner, data_.symbols);
  if (!fits(value, width)) start.fail(does_not_fit(value, width));
  return value;
}

void Reader::align(Scanner& scanner, int variant) {
  directive::Align align{0, UINT32_MAX, {}, static_cast<uint8_t>(variant % kPowerOfTwo)};
  align.bytes = variant < kPowerOfTwo
                    ? alignment(scanner)
                    : 1U << integer_in(scanner, 0, std::countr_zero(limits::kAlignment), "the exponent");
  if (scanner.accept(',') && scanner.peek() != ',') align.fill = fill_value(scanner, align.width);
  if (scanner.accept(',')) align.most_skipped = integer_in(scanner, 1, UINT32_MAX, "the most to skip");
  emit(align);
}

void Reader::origin(Scanner& scanner, int /*unused*/) {
  const Operand offset = whole_number(scanner);
  emit(directive::Origin{offset, static_cast<uint8_t>(scanner.accept(',') ? fill_value(scanner, 1) : 0)});
  expect_end(scanner);
}

void Reader::fill(Scanner& scanner, int with_width) {
  directive::Fill fill{whole_number(scanner), 0, 1};
  if (with_width != 0 && scanner.accept(',')) fill.width = integer_in(scanner, 1, 8, "the width");
  if (scanner.accept(',')) fill.value = fill_value(scanner, fill.width);
  emit(fill);
}

void Reader::values(Scanner& scanner, int width) {
  directive::Values list{{}, static_cast<uint8_t>(width)};
  each_item(scanner, [&] {
    const Scanner start = scanner;
    const Operand& value = list.values.emplace_back(whole_number(scanner));
    if (value.kind == Operand::Kind::Integer && !fits(value.value, width)) start.fail(does_not_fit(value.value, width));
    spend(sizeof value);
  });
  emit(std::move(list));
}

void Reader::emit_bytes(std::string_view bytes) { emit(directive::Bytes{data_.arena.copy(bytes)}); }

void Reader::floats(Scanner& scanner, int width) {
  std::string bytes;
  each_item(scanner, [&] {
    const Scanner start = scanner;
    const bool negative = scanner.accept('-');
    double number = same_word(scanner.peek_name(), "nan") ? NAN : INFINITY;
    if (std::isnan(number) || same_word(scanner.peek_name(), "inf") || same_word(scanner.peek_name(), "infinity")) {
      scanner.name();
    } else {
      const Operand value = parse_expression(scanner, data_.symbols, true);
      if (value.kind == Operand::Kind::Expression) start.fail("expected a number");
      number =
          value.kind == Operand::Kind::Float ? std::bit_cast<double>(value.value) : static_cast<double>(value.value);
      if (width == 4 && std::isinf(static_cast<float>(number))) start.fail("the number is too large for a float");
    }
    if (negative) number = -number;
    const uint64_t bits =
        width == 4 ? std::bit_cast<uint32_t>(static_cast<float>(number)) : std::bit_cast<uint64_t>(number);
    bytes.append(reinterpret_cast<const char*>(&bits), width);
  });
  emit_bytes(bytes);
}

void Reader::strings(Scanner& scanner, int terminated) {
  std::string bytes;
  each_item(scanner, [&] {
    do {
      bytes += parse_string(scanner);
    } while (scanner.peek() == '"');
    bytes.append(terminated, '\0');
  });
  emit_bytes(bytes);
}

void Reader::leb128(Scanner& scanner, int is_signed) {
  // Debug information is left out, and there these may hold distances between labels.
  if (is_debug_section(data_.sections[state_.section].name)) return pass_over(scanner, 0);
  std::string bytes;
  each_item(scanner, [&] {
    int64_t value = parse_integer(scanner, data_.symbols);
    for (bool more = true; more;) {
      const int low = static_cast<int>(value & 0x7f);
      value = is_signed != 0 ? value >> 7 : static_cast<int64_t>(static_cast<uint64_t>(value) >> 7);
      more = value != (is_signed != 0 && low >= 0x40 ? -1 : 0);
      bytes += static_cast<char>(more ? low | 0x80 : low);
    }
  });
  emit_bytes(bytes);
}

void Reader::include_bytes(Scanner& scanner, int /*unused*/) {
  const std::string file = included_file(scanner).second;
  std::string_view bytes = file;
  if (scanner.accept(',') && scanner.peek() != ',')
    bytes.remove_prefix(integer_in(scanner, 0, bytes.size(), "the start"));
  if (scanner.accept(',')) bytes = bytes.substr(0, integer_in(scanner, 0, bytes.size(), "the count"));
  emit_bytes(bytes);
}

void Reader::raise(Scanner& scanner, int /*unused*/) {
  throw ValueError{scanner.at_end() ? "the source asks for an error here" : parse_string(scanner)};
}

// For directives that leave nothing in a code object.
void Reader::pass_over(Scanner& scanner, int /*unused*/) {
  scanner.advance(scanner.rest().size());
  emit();
}

}  // namespace wavesmith
