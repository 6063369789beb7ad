package cmdline

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Completion is the command that prints a shell's completion script. The script asks the program
// itself for candidates, so it never falls behind the flags.
type Completion struct {
	Bash  scriptCommand `cmd:"" help:"Print the script for bash."`
	Zsh   scriptCommand `cmd:"" help:"Print the script for zsh."`
	Fish  scriptCommand `cmd:"" help:"Print the script for fish."`
	Words wordsCommand  `cmd:"" hidden:""`
}

// Each script falls back on file names when there is no candidate.
var scripts = map[string]string{
	"bash": `_PROGRAM() {
	local IFS=$'\n'
	COMPREPLY=($(PROGRAM completion words -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null))
}
complete -o default -F _PROGRAM PROGRAM
`,
	"zsh": `#compdef PROGRAM
_PROGRAM() {
	local -a found
	found=(${(f)"$(PROGRAM completion words -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _PROGRAM ]]; then _PROGRAM; else compdef _PROGRAM PROGRAM; fi
`,
	"fish": `function __PROGRAM_words
	set -l before (commandline -opc)
	set -l current (commandline -ct)
	PROGRAM completion words -- $before[2..] "$current" 2>/dev/null
end
complete -c PROGRAM -f -n 'count (__PROGRAM_words) >/dev/null' -a '(__PROGRAM_words)'
`,
}

type scriptCommand struct{}

func (scriptCommand) Run(k *kong.Context) error {
	_, err := fmt.Fprint(k.Stdout, strings.ReplaceAll(scripts[k.Selected().Name], "PROGRAM", k.Model.Name))
	return err
}

type wordsCommand struct {
	Words []string `arg:"" sep:"none"`
}

func (c *wordsCommand) Run(k *kong.Context) error {
	before, current := c.Words[:len(c.Words)-1], c.Words[len(c.Words)-1]
	// In --flag=value, bash gives the = as a word of its own. The other shells give and take the whole.
	kept := ""
	if current == "=" {
		current = ""
	} else if flag, value, joined := strings.Cut(current, "="); joined && strings.HasPrefix(flag, "--") {
		before, current, kept = append(before, flag), value, flag+"="
	}
	for _, word := range candidates(k.Model.Node, before, strings.HasPrefix(current, "-")) {
		if word != "" && strings.HasPrefix(word, current) {
			fmt.Fprintln(k.Stdout, kept+word)
		}
	}
	return nil
}

// candidates lists what may follow the words. A flag's values are its enum, or its tag "complete".
func candidates(node *kong.Node, words []string, wantFlag bool) (found []string) {
	var awaiting *kong.Flag
	for _, word := range words {
		switch {
		case word == "=": // bash splits --flag=value in three
		case awaiting != nil:
			awaiting = nil
		default:
			for _, flag := range flagsOf(node) {
				if word == "--"+flag.Name && !flag.IsBool() {
					awaiting = flag
				}
			}
			if i := slices.IndexFunc(node.Children, func(child *kong.Node) bool { return child.Name == word }); i >= 0 {
				node = node.Children[i]
			}
		}
	}
	switch {
	case awaiting != nil:
		return strings.Split(awaiting.Enum+awaiting.Tag.Get("complete"), ",")
	case wantFlag:
		for _, flag := range flagsOf(node) {
			found = append(found, "--"+flag.Name)
		}
	default:
		for _, child := range node.Children {
			if !child.Hidden {
				found = append(found, child.Name)
			}
		}
	}
	return found
}

func flagsOf(node *kong.Node) []*kong.Flag { return slices.Concat(node.AllFlags(true)...) }
