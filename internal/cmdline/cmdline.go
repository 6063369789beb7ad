// Package cmdline holds what the command lines of ledgerd and ledgerctl need beyond kong: exit
// codes, environment variables, times as people type them, and shell completion.
package cmdline

import (
	"fmt"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/kong"
)

// ExitCodes makes a usage error exit with 2. A 1 is kept for a refusal or for damage.
func ExitCodes() kong.Option {
	return kong.Exit(func(code int) {
		if code != 0 {
			code = 2
		}
		os.Exit(code)
	})
}

// ScopedVariables gives each flag an environment variable that is named for its command too, such as
// PREFIX_POLICY_APPLY_PRUNE, unless it has the tag noenv. Only the chosen command's variables are
// read, which is not so with kong's own, and an empty one counts as unset.
func ScopedVariables(prefix string) kong.Option {
	variables := map[*kong.Value]string{}
	var name func(node *kong.Node, scope string)
	name = func(node *kong.Node, scope string) {
		for _, flag := range node.Flags {
			if flag.Name != "help" && !flag.Tag.Has("noenv") {
				variable := strings.ToUpper(strings.ReplaceAll(scope+"_"+flag.Name, "-", "_"))
				variables[flag.Value] = variable
				flag.Help = fmt.Sprintf("%s ($%s).", strings.TrimSuffix(flag.Help, "."), variable)
			}
		}
		for _, child := range node.Children {
			name(child, scope+"_"+child.Name)
		}
	}
	return kong.OptionFunc(func(k *kong.Kong) error {
		resolve := kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
			if value := os.Getenv(variables[flag.Value]); value != "" {
				return value, nil
			}
			return nil, nil
		})
		if err := kong.Resolvers(resolve).Apply(k); err != nil {
			return err
		}
		return kong.PostBuild(func(k *kong.Kong) error {
			name(k.Model.Node, prefix)
			return nil
		}).Apply(k)
	})
}

// RefuseInvalidText returns an error for a word that is not UTF-8, which kong would silently turn
// into another id.
func RefuseInvalidText(parsed *kong.Context) error {
	for _, word := range parsed.Args {
		if !utf8.ValidString(word) {
			return fmt.Errorf("%q is not UTF-8 text", word)
		}
	}
	return nil
}

// RefuseEmpty returns an error for a flag or argument that was given as "". That is nearly always an
// unset shell variable, and to take it as left out would silently drop a filter or a check. A flag
// for which "" has a meaning is a pointer.
func RefuseEmpty(parsed *kong.Context) error {
	for _, step := range parsed.Path {
		value := step.Positional
		if step.Flag != nil {
			value = step.Flag.Value
		}
		if value != nil && value.Target.Interface() == "" {
			return fmt.Errorf("%s is empty", value.ShortSummary())
		}
	}
	// To kong, an empty variable satisfies a required flag and overrides a default.
	for _, flag := range parsed.Flags() {
		if len(flag.Envs) > 0 && (flag.Required || flag.HasDefault) && flag.Target.Interface() == "" {
			return fmt.Errorf("%s is empty; unset it, or give it a value", flag.Envs[0])
		}
	}
	return nil
}
