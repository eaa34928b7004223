// The fields of KubeadmConfigSpec. See api/bootstrap/kubeadm in Cluster API.

import type { JsonObject } from '../../support/json.js';
import type { ClusterApiVersion } from '../versions.js';
import { listOfMappings, mapping, text } from './builders.js';

const fromSecret = mapping({ secret: mapping('name key') });
const commands = { type: 'array', items: text };
const endpoint = mapping('advertiseAddress bindPort');

export function kubeadmConfigSpec(version: ClusterApiVersion): JsonObject {
  const either = <Part>(v1beta1: Part, v1beta2: Part) => (version === 'v1beta1' ? v1beta1 : v1beta2);
  const dropped = (names: string) => either([names], []);
  const args = either(
    { type: 'object', additionalProperties: text },
    listOfMappings({ name: text, value: text }),
  );
  const process = { extraArgs: args, extraEnvs: listOfMappings('name value valueFrom') };
  const component = { ...process, extraVolumes: listOfMappings('name hostPath mountPath pathType readOnly') };
  const timeouts = mapping(`controlPlaneComponentHealthCheckSeconds discoverySeconds etcdAPICallSeconds
    kubeletHealthCheckSeconds kubernetesAPICallSeconds tlsBootstrapSeconds`);
  const initOrJoin = [
    'skipPhases',
    either<string | Record<string, JsonObject>>('apiVersion kind', { timeouts }),
    {
      patches: mapping('directory'),
      nodeRegistration: mapping('name criSocket ignorePreflightErrors imagePullPolicy imagePullSerial', {
        kubeletExtraArgs: args,
        taints: listOfMappings('key value effect timeAdded'),
      }),
    },
  ];
  const clusterConfiguration = mapping(
    `caCertificateValidityPeriodDays certificateValidityPeriodDays certificatesDir controlPlaneEndpoint
    encryptionAlgorithm featureGates imageRepository`,
    ...dropped('apiVersion kind clusterName kubernetesVersion networking'),
    {
      apiServer: mapping('certSANs', ...dropped('timeoutForControlPlane'), component),
      controllerManager: mapping(component),
      scheduler: mapping(component),
      dns: mapping('imageRepository imageTag'),
      etcd: mapping({
        external: mapping('endpoints caFile certFile keyFile'),
        local: mapping('dataDir imageRepository imageTag peerCertSANs serverCertSANs', process),
      }),
    },
  );
  return mapping(
    'format mounts verbosity',
    { bootCommands: commands, preKubeadmCommands: commands, postKubeadmCommands: commands },
    ...dropped('useExperimentalRetryJoin'),
    {
      clusterConfiguration,
      initConfiguration: mapping(...initOrJoin, {
        localAPIEndpoint: endpoint,
        bootstrapTokens: listOfMappings(
          'token description expires groups usages',
          either('ttl', 'ttlSeconds'),
        ),
      }),
      joinConfiguration: mapping('caCertPath', ...initOrJoin, {
        controlPlane: mapping({ localAPIEndpoint: endpoint }),
        discovery: mapping('tlsBootstrapToken', ...dropped('timeout'), {
          bootstrapToken: mapping('token apiServerEndpoint caCertHashes unsafeSkipCAVerification'),
          file: mapping('kubeConfig kubeConfigPath'),
        }),
      }),
      files: listOfMappings('path owner permissions encoding append content contentFormat', {
        contentFrom: fromSecret,
      }),
      diskSetup: mapping({
        filesystems: listOfMappings('device filesystem label partition overwrite replaceFS extraOpts'),
        partitions: listOfMappings('device layout diskLayout overwrite tableType'),
      }),
      users: listOfMappings(
        'name gecos groups homeDir inactive lockPassword passwd primaryGroup shell sshAuthorizedKeys sudo',
        { passwdFrom: fromSecret },
      ),
      ntp: mapping('enabled servers'),
      ignition: mapping({ containerLinuxConfig: mapping('additionalConfig strict') }),
    },
  );
}
