//! Knows the programs that only filter their input, and those that run it.

use super::words::base_name;
use super::{ShellWord, SimpleCommand, list_contains};

/// These run their input as a program, or pass it to one. A version number may follow the name.
const INTERPRETERS: &str = "at awk bash bun dash deno docker ed elixir erl ex expect gawk gdb ghci gnuplot groovy \
    ipython irb jshell julia kubectl lua luajit make mariadb mongo mongosh mysql node nodejs npx osascript perl php \
    podman poetry psql pwsh pypy python R redis-cli Rscript ruby sed sh sqlite ssh swift tclsh ts-node tsx uv vim zsh";
/// These treat their input as data, whatever their arguments.
const DATA_READERS: &str = "base64 cat column cut diff egrep fgrep grep head less md5sum more nl rev rg sha256sum \
    sort tac tail tee tr uniq wc";
/// These do so unless an option makes them read their script from a file, which could be their input.
const SCRIPTED_READERS: &str = "awk jq sed";

/// The part of a filter's syntax that can neither name a file nor run a program.
struct FilterSyntax {
    name: &'static str,
    /// The letters of the options that stand alone.
    flags: &'static str,
    /// The letters of the options that take a value.
    valued: &'static str,
    /// How many other arguments it takes before the first file.
    operands: usize,
}

const fn filter(name: &'static str, flags: &'static str, valued: &'static str, operands: usize) -> FilterSyntax {
    FilterSyntax { name, flags, valued, operands }
}

const FILTERS: [FilterSyntax; 11] = [
    filter("cat", "nA", "", 0),
    filter("cut", "s", "bcdf", 0),
    filter("grep", "EFPachinoqvwx", "ABCm", 1),
    filter("head", "0123456789", "cn", 0),
    filter("jq", "CMSacejrs", "", 1),
    filter("sed", "n", "", 1),
    filter("sort", "Vbfhnru", "kt", 0),
    filter("tail", "0123456789", "cn", 0),
    filter("tr", "cds", "", 2),
    filter("uniq", "cdiu", "", 0),
    filter("wc", "clmw", "", 0),
];

impl SimpleCommand {
    /// Whether the program is known to treat its input as data.
    pub fn reads_input_as_data(&self) -> bool {
        let may_name_script =
            |word: &ShellWord| word.known().is_none_or(|arg| arg.starts_with('-') && arg.contains(['f', 'E']));
        list_contains(DATA_READERS, self.program())
            || list_contains(SCRIPTED_READERS, self.program()) && !self.words.iter().any(may_name_script)
    }

    /// Whether the program is known to be able to run its input.
    pub fn may_run_input(&self) -> bool {
        let name = self.program().trim_end_matches(|char: char| char.is_ascii_digit() || char == '.');
        list_contains(INTERPRETERS, name) && !self.reads_input_as_data()
    }

    /// Whether this only filters what is piped to it, and names no file.
    pub fn is_plain_filter(&self) -> bool {
        let words: Option<Vec<&str>> = self.words.iter().map(ShellWord::known).collect();
        let Some([name, args @ ..]) = words.as_deref().filter(|_| self.is_piped) else { return false };
        let operands = FILTERS.iter().find(|filter| filter.name == *name).and_then(|filter| filter.operands(args));
        operands.is_some_and(|operands| {
            operands.iter().all(|script| match *name {
                // Only a range of lines, since other scripts can write files and run programs.
                "sed" => script.chars().all(|char| char.is_ascii_digit() || ",$pq".contains(char)),
                "jq" => !["import", "include", "modulemeta"].iter().any(|word| script.contains(word)),
                _ => true,
            })
        })
    }

    pub fn program(&self) -> &str {
        self.words.first().and_then(ShellWord::known).map_or("", base_name)
    }
}

impl FilterSyntax {
    /// Returns the arguments that are not options, or `None` if anything goes beyond this syntax.
    fn operands<'a>(&self, args: &[&'a str]) -> Option<Vec<&'a str>> {
        let (mut args, mut operands) = (args.iter().copied(), Vec::new());
        while let Some(arg) = args.next() {
            let Some(letters) = arg.strip_prefix('-').filter(|letters| !letters.is_empty()) else {
                operands.push(arg);
                continue;
            };
            let mut rest = letters.trim_start_matches(|letter| self.flags.contains(letter)).chars();
            match rest.next() {
                Some(letter) if !self.valued.contains(letter) => return None,
                Some(_) if rest.as_str().is_empty() => _ = args.next()?,
                _ => {}
            }
        }
        (operands.len() <= self.operands).then_some(operands)
    }
}
