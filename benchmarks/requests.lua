-- For wrk: cycle through the whole HTTP requests in a file, each stored after its length in 10 digits.
local stored, turn = {}, 0

function init(arguments)
  local text, at = io.open(arguments[1], "rb"):read("*a"), 1
  while at <= #text do
    local size = tonumber(text:sub(at, at + 9))
    table.insert(stored, text:sub(at + 10, at + 9 + size))
    at = at + 10 + size
  end
end

function request()
  turn = turn % #stored + 1
  return stored[turn]
end

function done(run, latency)
  local lost = run.errors.connect + run.errors.read + run.errors.write + run.errors.timeout
  io.write(string.format('{"rate": %f, "p50": %f, "p99": %f, "refused": %d, "lost": %d}\n',
    (run.requests - run.errors.status) * 1e6 / run.duration,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000, run.errors.status, lost))
end
