# shellcheck shell=bash
# Getting ready for the tests, with downloads and builds side by side. Needs setup.sh and stages.sh.

# Puts the programs of conda.txt on PATH, and names those of servers.txt for the lock suite.
use_other_toolchains() {
    local spec folder
    use_go || return
    for spec in $(listed conda); do
        use_conda "$spec" --no-deps || return
    done
    export SIDELOCK_TEST_SERVERS=
    for spec in $(listed servers); do
        # Every topology runs on the installed server already.
        [[ $spec != redis-* || $(redis-server --version) != *" v=${spec#*=}."* ]] || continue
        folder=$(install_conda "$spec") || return
        SIDELOCK_TEST_SERVERS+="${spec/-server=/-}=$folder/${spec%%=*} "
    done
}

# prepare_tests [LIST...]: builds build/asan. Any further lists of packages bring the other
# toolchains with them. Exits if anything fails.
prepare_tests() {
    run_timed install install_packages build test || exit
    if (($#)); then
        start_stage "install more" install_packages "$@"
        start_stage "install from conda-forge" use_other_toolchains
    fi
    stage "build with ASan and UBSan" build_project asan
    finish_stages
}
