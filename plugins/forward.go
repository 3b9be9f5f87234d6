package plugins

import (
	"cmp"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// This file gets the tracing library's variables through a launcher to the ranks. Hydra
// and srun pass their environment on to other nodes; Open MPI has to be asked.

const preloadSetting = "LD_PRELOAD="

// addPreload adds a library to a value of LD_PRELOAD. It comes last, since a sanitizer
// has to come first, and a profiler's calls of MPI have to reach it.
func addPreload(others, library string) string {
	if others == "" {
		return library
	}
	return others + ":" + library
}

// addToSetting does the same to NAME=VALUE, if the name is LD_PRELOAD.
func addToSetting(setting, library string) string {
	if others, ok := strings.CutPrefix(setting, preloadSetting); ok {
		return preloadSetting + addPreload(others, library)
	}
	return setting
}

// addToList does the same to each setting in a list.
func addToList(list, separator, library string) string {
	settings := strings.Split(list, separator)
	for i := range settings {
		settings[i] = addToSetting(settings[i], library)
	}
	return strings.Join(settings, separator)
}

// keepPreloaded adds the library wherever the command gives LD_PRELOAD a value of its
// own. It leaves alone the arguments of the MPI programs.
func keepPreloaded(argv []string, programs []program, library string) []string {
	argv = slices.Clone(argv)
	var inProgram, inEnv bool
	for i := 1; i < len(argv); i++ {
		before, word := argv[i-1], argv[i]
		inProgram = before != ":" && (inProgram || slices.ContainsFunc(programs, func(p program) bool { return p.arg == before }))
		inEnv = filepath.Base(before) == "env" || (inEnv && (strings.Contains(before, "=") || strings.HasPrefix(before, "-")))
		hydra := slices.Contains([]string{"-genv", "--genv", "-env", "--env"}, before)
		switch {
		case inProgram:
		case hydra && word == "LD_PRELOAD" && i+1 < len(argv):
			argv[i+1] = addPreload(argv[i+1], library)
		case hydra, inEnv, isExportFlag(before):
			argv[i] = addToSetting(word, library)
		case before == "--export":
			argv[i] = addToList(word, ",", library)
		case strings.HasPrefix(word, "--export="):
			argv[i] = "--export=" + addToList(strings.TrimPrefix(word, "--export="), ",", library)
		}
	}
	return argv
}

// forward returns a command that passes the named variables on to every rank, and the
// settings that it needs for that in its environment.
func forward(ctx context.Context, argv, env, names []string, library string) (forwarding, settings []string) {
	launcher := slices.IndexFunc(argv, func(word string) bool { return openMPILauncher(word) != "" }) // it may come after env or nice
	if launcher < 0 {
		return argv, nil
	}
	path := openMPILauncher(argv[launcher])
	// Open MPI 4 refuses -x beside a list of variables.
	list, separator := configuredEnvList(ctx, path, env)
	if i := parameterIndex(argv, envList+"_delimiter"); i >= 0 {
		separator = cmp.Or(argv[i], separator)
	}
	extend := func(list string) string {
		listed := strings.Split(addToList(list, separator, library), separator)
		for _, name := range names {
			if !slices.ContainsFunc(listed, func(entry string) bool { return entry == name || strings.HasPrefix(entry, name+"=") }) {
				listed = append(listed, name)
			}
		}
		return strings.Join(listed, separator)
	}
	if i := parameterIndex(argv, envList); i >= 0 {
		prefix := argv[i][:len(argv[i])-len(strings.TrimPrefix(argv[i], envListSetting))]
		return slices.Replace(slices.Clone(argv), i, i+1, prefix+extend(argv[i][len(prefix):])), nil
	}
	if list != "" {
		return argv, []string{envListSetting + extend(list)}
	}
	// Open MPI 4 reads -x for each program of a command apart.
	forwarding, rest := slices.Clone(argv[:launcher]), argv[launcher:]
	for len(rest) > 0 {
		end := len(rest)
		if colon := slices.Index(rest[1:], ":"); colon >= 0 && isOpenMPI4(path) {
			end = 1 + colon
		}
		forwarding, rest = slices.Concat(forwarding, rest[:1], exportFlags(rest[1:end], names), rest[1:end]), rest[end:]
	}
	return forwarding, nil
}

// exportFlags returns -x for each name to which the arguments give no value of their
// own. Open MPI 5 would let the flag override that.
func exportFlags(arguments, names []string) (flags []string) {
	for _, name := range names {
		given := false
		for i := 1; i < len(arguments); i++ {
			given = given || (isExportFlag(arguments[i-1]) && strings.HasPrefix(arguments[i], name+"="))
		}
		if !given {
			flags = append(flags, "-x", name)
		}
	}
	return flags
}

func isExportFlag(word string) bool { return word == "-x" || word == "--x" }

// isOpenMPI4 is true of the launchers of earlier versions too.
func isOpenMPI4(launcher string) bool { return filepath.Base(launcher) == "orterun" }

// envList is Open MPI's parameter that lists the variables to pass on.
const (
	envList        = "mca_base_env_list"
	envListSetting = "OMPI_MCA_" + envList + "="
)

// parameterIndex returns the index of the word that gives a parameter of Open MPI's its value, or -1.
func parameterIndex(argv []string, name string) int {
	for i, word := range argv {
		if (i >= 2 && strings.HasSuffix(argv[i-2], "mca") && argv[i-1] == name) || (name == envList && strings.HasPrefix(word, envListSetting)) {
			return i
		}
	}
	return -1
}

// configuredEnvList returns the value that the environment, or a file of the user's or
// the site's, gives envList, and what separates its entries.
func configuredEnvList(ctx context.Context, launcher string, env []string) (list, separator string) {
	separator = ";"
	if !isOpenMPI4(launcher) { // later launchers take both
		return "", separator
	}
	cmd := exec.CommandContext(ctx, filepath.Join(filepath.Dir(launcher), "ompi_info"), "--parsable", "--param", "mca", "base", "--level", "9")
	cmd.Env = append(slices.Clip(env), "OMPI_MCA_mca_base_component_disable_dlopen=1") // loading the components takes a fifth of a second
	out, _ := cmd.Output()                                                             // without it, a list is taken to be unset
	for line := range strings.Lines(string(out)) {
		name, value, _ := strings.Cut(strings.TrimSuffix(line, "\n"), ":value:")
		if strings.Contains(value, ":") { // it is then in quotes
			value = strings.TrimSuffix(strings.TrimPrefix(value, `"`), `"`)
		}
		switch strings.TrimPrefix(name, "mca:mca:base:param:") {
		case envList:
			list = value
		case envList + "_delimiter":
			separator = cmp.Or(value, separator)
		}
	}
	return list, separator
}

// openMPILauncher returns the file that a command names, if that is Open MPI's launcher.
func openMPILauncher(command string) string {
	path, err := exec.LookPath(command)
	if err == nil {
		path, err = filepath.EvalSymlinks(path)
	}
	if err != nil {
		return ""
	}
	switch filepath.Base(path) {
	case "orterun", "prterun", "prte":
		return path
	case "mpirun":
		if _, err := os.Stat(filepath.Join(filepath.Dir(path), "ompi_info")); err == nil {
			return path
		}
	}
	return ""
}
