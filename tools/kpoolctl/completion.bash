# SPDX-License-Identifier: MIT
# shellcheck shell=bash
# Bash completion for kpoolctl.

# The ids and names that 'kpoolctl list' shows.
_kpoolctl_heaps() {
	kpoolctl list 2>/dev/null | awk 'NR > 1 { print $1; if ($2 != "(anonymous)") print $2 }'
}

_kpoolctl() {
	local current=${COMP_WORDS[COMP_CWORD]} command='' heaps=0 value='' word choices=''

	COMPREPLY=()
	for word in "${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
		# Bash splits --width=8 into three words.
		if [[ $value ]]; then
			[[ $word == = ]] || value=''
			continue
		fi
		case $word in
		-w | --width | -d | --delay | -n | --count) value=1 ;;
		-[lrogm] | --limit | --reserve | --owner | --group | --mode) value=1 ;;
		-*) ;;
		*) [[ $command ]] && heaps=$((heaps + 1)) || command=$word ;;
		esac
	done
	[[ ! $value ]] || return 0

	if [[ $current == -* ]]; then
		choices='--json --help --usage --version'
		[[ $command != show ]] || choices+=' --width'
		[[ $command != top ]] || choices+=' --delay --count'
		[[ $command != create ]] || choices+=' --limit --reserve --owner --group --mode --arena'
	else
		case $command:$heaps in
		:0) choices='list owners channels caps show top metrics check create rm limit trim' ;;
		list:* | owners:* | channels:* | caps:* | check:* | rm:* | trim:* | show:0 | limit:0)
			choices=$(_kpoolctl_heaps)
			;;
		esac
	fi
	mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$current")
}

complete -F _kpoolctl kpoolctl
