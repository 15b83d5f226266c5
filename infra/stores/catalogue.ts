/** What there is to know about a store in order to find it, start it and reach it. */
export interface Store {
  name: string;
  /** Its service in docker-compose.yml, and the name of its data folder. */
  service: string;
  /** The setting that points Pawl at one that already runs. */
  setting: string;
  program: string;
  condaSpec: string;
  /** What it logs once it takes requests. */
  readyLine: string;
  args(dir: string, port: number): string[];
  url(port: number): string;
}

export const LOOPBACK = "127.0.0.1";

export const MONGO: Store = {
  name: "MongoDB",
  service: "mongo",
  setting: "MONGODB_URI",
  program: "mongod",
  condaSpec: "mongodb=8",
  readyLine: "Waiting for connections",
  args: (dir, port) => ["--dbpath", dir, "--bind_ip", LOOPBACK, "--port", `${port}`, "--nounixsocket", "--quiet"],
  url: (port) => `mongodb://${LOOPBACK}:${port}/pawl`,
};

export const REDIS: Store = {
  name: "Redis",
  service: "redis",
  setting: "REDIS_URL",
  program: "redis-server",
  condaSpec: "redis-server=8",
  readyLine: "Ready to accept connections",
  args: (dir, port) => ["--dir", dir, "--bind", LOOPBACK, "--port", `${port}`, "--maxmemory-policy", "noeviction"],
  url: (port) => `redis://${LOOPBACK}:${port}`,
};
