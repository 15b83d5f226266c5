# The shell of someone who follows the manual. What fails is noted in `failures`, also in a pipe or a function.
set -Eo pipefail
trap 'echo "$BASH_COMMAND" >>failures' ERR
: >replies >failures

# Where the manual says RUN_ID, a reader puts the `run_id` of the last reply that had one.
latest() {
  local replies
  replies=$(<replies)
  replies=${replies##*\"$1\":\"}
  echo "${replies%%\"*}"
}

# Whatever address it is given, it reaches only the Pawl under test.
curl() {
  local args=("$@") pair
  for pair in RUN_ID:run_id URL:url SECRET:secret; do
    if [[ $* == *${pair%:*}* ]]; then args=("${args[@]//${pair%:*}/$(latest "${pair#*:}")}"); fi
  done
  command curl --silent --fail-with-body --connect-to "::${PAWL_URL#http://}" "${args[@]}" | tee -a replies
}

# Exit code 3 is a run that waits for a person.
node() { command node "$@" || [ $? -eq 3 ]; }
pawl() { node dist/services/cli/pawl.js "$@"; }
