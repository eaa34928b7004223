FROM node:22-bookworm-slim AS build
WORKDIR /source
COPY package.json package-lock.json tsconfig.json ./
COPY bin bin
COPY scripts scripts
COPY src src
RUN npm ci

# The bundle needs nothing but Node. Add helm for plans with chart steps, and whatever a --gate command calls.
FROM node:22-bookworm-slim
WORKDIR /opt/refit
COPY package.json LICENSE ./
COPY bin bin
COPY --from=build /source/dist dist
USER 1000
ENTRYPOINT ["node", "/opt/refit/bin/refit.js"]
