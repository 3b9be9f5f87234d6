package commlib

import "testing"

// Cray MPICH cannot be installed. Its banners stand in for it, as public logs show them.
func TestProductIn(t *testing.T) {
	for text, want := range map[string]string{
		"MPI VERSION    : CRAY MPICH version 8.1.25.17 (ANL base 3.4a2)":                         "Cray MPICH 8.1.25",
		"MPICH Version:\t%s\x00MPI VERSION    : CRAY MPICH version %s (ANL base %s)":             "Cray MPICH",
		"Intel(R) MPI Library 2021.17 for Linux* OS":                                             "Intel MPI 2021.17",
		"Intel(R) MPI Library, Version %s\x00Intel(R) MPI Library %s for Linux* OS\n\x002021.17": "Intel MPI 2021.17",
		"MVAPICH Version:        4.1":                                                            "MVAPICH 4.1",
		"MVAPICH2 Version      :\t2.3.7":                                                         "MVAPICH2 2.3.7",
		"MPICH Version:\t3.4.3":                                                                  "MPICH 3.4.3",
		"Open MPI v5.0.11":                                                                       "",
	} {
		got := ProductIn([]byte(text)).String()
		if got != want {
			t.Errorf("%q names %q, want %q", text, got, want)
		}
	}
}
