import { isIP } from 'node:net';
import { distance } from 'fastest-levenshtein';
import type { HostRow } from '../model/desired.js';
import { isValidLabel, SUBDOMAIN } from '../model/node-labels.js';
import { badInput, formatLocation, type Location } from '../support/errors.js';
import { count } from '../support/words.js';
import { readSheet, type Sheet } from './sheet.js';

export interface CsvHost {
  row: HostRow;
  credentials?: { username: string; password: string };
}

const ALWAYS = ['hostname', 'mac', 'labels'] as const;
/** A CSV with a `bmc_address` column is for a provider that needs none of these. */
const OF_NETBOOT = ['ip_address', 'netmask', 'gateway', 'nameservers', 'disk'] as const;
const LOGIN = ['bmc_username', 'bmc_password'] as const;
const COLUMNS = [...ALWAYS, ...OF_NETBOOT, ...LOGIN, 'bmc_ip', 'bmc_address', 'vlan_id'] as const;

/** Beside `bmc_ip`, a `bmc_address` is one of the operator's own columns. */
const givesUrls = (columns: readonly string[]) =>
  columns.includes('bmc_address') && !columns.includes('bmc_ip');

const requiredAmong = (columns: readonly string[]) =>
  givesUrls(columns) ? ALWAYS : [...ALWAYS, ...OF_NETBOOT];

type Column = (typeof COLUMNS)[number];
type Cells = (column: Column) => string;
type Problem = { location: Location; message: string };

const MAC = /^(?:[\da-f]{2}(?:[:-][\da-f]{2}){5}|[\da-f]{4}(?:\.[\da-f]{4}){2}|[\da-f]{12})$/i;

/** A spreadsheet runs a cell that starts like this, unless an apostrophe comes first. Only a user name can. */
const FORMULA = /^(?='*[=+@\t\r-])/;
const ESCAPED_FORMULA = /^'(?='*[=+@\t\r-])/;

const itemsOf = (cell: string) => cell.split('|').map((item) => item.trim());
const pairsOf = (cell: string) =>
  cell === '' ? [] : itemsOf(cell).map((pair) => pair.split('=').map((side) => side.trim()));
const isAddress = (cell: string) => isIP(cell) !== 0;

function isLabel([key = '', value, ...surplus]: string[]): boolean {
  return value !== undefined && surplus.length === 0 && isValidLabel(key, value);
}

const isVlan = (cell: string) => /^\d+$/.test(cell) && Number(cell) >= 1 && Number(cell) <= 4094;

/** No message quotes its cell: in a row that has slipped sideways, any cell may hold the password. */
const RULES: [column: Column, accepts: (cell: string) => boolean, expected: string][] = [
  ['hostname', (cell) => SUBDOMAIN.test(cell), 'a name of lower-case letters, digits, "-" and "."'],
  ['ip_address', isAddress, 'an IP address'],
  ['netmask', isAddress, 'a mask such as 255.255.255.0'],
  ['gateway', isAddress, 'an IP address'],
  [
    'nameservers',
    (cell) => itemsOf(cell).every((item) => /^[\w.:-]+$/.test(item)),
    'one or more addresses, with "|" between them',
  ],
  ['mac', (cell) => MAC.test(cell), 'a MAC address such as 3c:ec:ef:00:00:07'],
  [
    'disk',
    (cell) => /^(?:\/dev\/[\w-]+)+$|^\/dev\/disk\/by-path\/[\w:.-]+$/.test(cell),
    'a device such as /dev/sda or /dev/nvme0n1',
  ],
  ['labels', (cell) => pairsOf(cell).every(isLabel), 'Kubernetes labels, as in type=worker|rack=a'],
  ['bmc_ip', (cell) => cell === '' || isAddress(cell), 'an IP address'],
  [
    'bmc_address',
    (cell) => /^$|^[\w+-]+:\/\/[^\s@]+$/.test(cell),
    'a URL with no login in it, such as redfish://192.0.2.7/redfish/v1/Systems/1',
  ],
  ['vlan_id', (cell) => cell === '' || isVlan(cell), 'empty, or a whole number from 1 to 4094'],
];

const UNIQUE = {
  hostname: 'hostname',
  mac: 'mac',
  ip_address: 'ip',
  bmc_ip: 'bmcIp',
  bmc_address: 'bmcAddress',
} as const;

function faultsOf(cell: Cells, typed: Cells, hasUrls: boolean): string[] {
  const isLeftOut = (column: Column) =>
    hasUrls && cell(column) === '' && OF_NETBOOT.some((each) => each === column);
  const faults = RULES.filter(([column, accepts]) => !isLeftOut(column) && !accepts(cell(column))).map(
    ([column, , expected]) => `${column} ${cell(column) === '' ? 'is empty. It ' : ''}must be ${expected}.`,
  );
  const bmc = [hasUrls ? 'bmc_address' : 'bmc_ip', ...LOGIN] as const;
  // An empty password, or login, keeps the cluster's. Whether there is one, only the planner can tell.
  const filled = bmc.map((column) => cell(column) !== '');
  const empty = bmc.slice(0, filled.lastIndexOf(true) + 1).filter((column) => cell(column) === '');
  if (empty.length > 0) {
    faults.push(`a host with a BMC also needs ${empty.join(' and ')}.`);
  }
  if (bmc.some((column) => cell(column).includes('\ufffd'))) {
    faults.push('the BMC credentials hold a character that is not UTF-8. Save the file as CSV UTF-8.');
  }
  const isPadded = (column: Column) => typed(column) !== typed(column).trim();
  if (isPadded('bmc_password') && COLUMNS.filter(isPadded).length > 1) {
    faults.push(
      'cells are padded with spaces, so it is unclear where bmc_password starts and ends. Remove the padding.',
    );
  }
  return faults;
}

function hostOf(cell: Cells, location: Location): CsvHost {
  const row: HostRow = {
    hostname: cell('hostname'),
    mac: cell('mac')
      .toLowerCase()
      .replace(/[:.-]/g, '')
      .replace(/..(?!$)/g, '$&:'),
    ip: cell('ip_address'),
    netmask: cell('netmask'),
    gateway: cell('gateway'),
    nameservers: itemsOf(cell('nameservers')).filter(Boolean),
    disk: cell('disk'),
    labels: Object.fromEntries(pairsOf(cell('labels'))),
    vlanId: cell('vlan_id') || undefined,
    bmcIp: cell('bmc_ip') || undefined,
    bmcAddress: cell('bmc_address') || undefined,
    location,
  };
  if (!row.bmcIp && !row.bmcAddress) return { row };
  return {
    row,
    credentials: {
      username: cell('bmc_username').replace(ESCAPED_FORMULA, ''),
      password: cell('bmc_password'),
    },
  };
}

function faultInHeader({ columns, rows }: Sheet): string | undefined {
  const twice = COLUMNS.find((column) => columns.indexOf(column) !== columns.lastIndexOf(column));
  if (twice) return `the header has two ${twice} columns.`;
  // Other columns are the operator's own. A misspelt optional one would read as "no BMC" or "no VLAN".
  for (const absent of COLUMNS.filter((column) => !columns.includes(column))) {
    const near = columns.find(
      (column) => distance(column, absent) === 1 && !COLUMNS.some((known) => known === column),
    );
    if (near !== undefined)
      return `the header has a column ${near} and no ${absent}. Correct it, or give it a name that is less alike.`;
  }
  // Only an empty cell keeps the cluster's login. Under a mangled header, a new password would go unnoticed.
  const lacking = LOGIN.filter((column) => !columns.includes(column));
  const bmcAt = columns.indexOf(givesUrls(columns) ? 'bmc_address' : 'bmc_ip');
  if (lacking.length === 0 || !rows.some(({ cells }) => cells[bmcAt]?.trim())) return undefined;
  return `hosts have a BMC, and the header has no ${lacking.join(' or ')}. Add it. An empty cell keeps the cluster's.`;
}

function readRows(text: string, file: string, problems: Problem[]): CsvHost[] {
  const sheet = readSheet(text, file, requiredAmong);
  const fault = faultInHeader(sheet);
  if (fault) throw badInput(fault, { file, line: sheet.headerLine });
  const { columns, rows } = sheet;
  const hasUrls = givesUrls(columns);
  const width = columns.findLastIndex((column) => column !== '') + 1;

  return rows.flatMap(({ line, cells }) => {
    const location = { file, line };
    const typed: Cells = (column) =>
      column === 'bmc_address' && !hasUrls ? '' : (cells[columns.indexOf(column)] ?? '');
    const cell: Cells = (column) => (column === 'bmc_password' ? typed(column) : typed(column).trim());
    // An unquoted delimiter in a password shifts or cuts it, and nothing else might show that.
    const isRagged = cells.length < width || cells.slice(columns.length).some((extra) => extra.trim() !== '');
    const faults = isRagged
      ? [
          `this row has ${count(cells.length, 'cell')} and the header has ${width}. Give every column a cell, and quote one that holds the delimiter.`,
        ]
      : faultsOf(cell, typed, hasUrls);
    problems.push(...faults.map((message) => ({ location, message })));
    return faults.length === 0 ? [hostOf(cell, location)] : [];
  });
}

function repeatsAmong(hosts: CsvHost[]): Problem[] {
  return Object.entries(UNIQUE).flatMap(([column, field]) => {
    const seen = new Map<string | undefined, HostRow>();
    return hosts.flatMap(({ row }) => {
      const first = seen.get(row[field]);
      if (!first && row[field]) seen.set(row[field], row);
      if (!first) return [];
      const message = `${column} ${row[field]} is already used at ${formatLocation(first.location)}.`;
      return [{ location: row.location, message }];
    });
  });
}

const MOST_PROBLEMS_SHOWN = 50;

/** Reports every bad row in one error, so that the user can fix them all at once. */
export function readHardware(files: readonly { file: string; text: string }[]): CsvHost[] {
  const faults: Problem[] = [];
  const hosts = files.flatMap(({ file, text }) => readRows(text, file, faults));
  const [first, ...others] = faults.concat(repeatsAmong(hosts));
  if (!first) return hosts;
  const lines = others
    .slice(0, MOST_PROBLEMS_SHOWN - 1)
    .map(({ location, message }) => `${formatLocation(location)}: ${message}`);
  if (others.length > lines.length) lines.push(`and ${count(others.length - lines.length, 'more problem')}.`);
  throw badInput([first.message, ...lines].join('\n'), first.location);
}

/** A host with its real login, to be written. */
type WrittenHost = { row: Omit<HostRow, 'location'>; credentials: { username: string; password: string } };

/** In the order of upstream's own sheets. */
function cellsOf({ row, credentials }: WrittenHost): Partial<Record<Column, string>> {
  return {
    hostname: row.hostname,
    bmc_ip: row.bmcIp ?? '',
    bmc_username: credentials.username,
    bmc_password: credentials.password,
    mac: row.mac,
    ip_address: row.ip,
    netmask: row.netmask,
    gateway: row.gateway,
    nameservers: row.nameservers.join('|'),
    labels: Object.entries(row.labels)
      .map((pair) => pair.join('='))
      .join('|'),
    disk: row.disk,
    vlan_id: row.vlanId ?? '',
  };
}

/** Whether the row would be read back as it is. */
export function isValidRow(host: WrittenHost): boolean {
  const cells = cellsOf(host);
  const cell: Cells = (column) => cells[column] ?? '';
  return faultsOf(cell, cell, false).length === 0 && cell('bmc_username') === cell('bmc_username').trim();
}

export function formatHardware(hosts: readonly WrittenHost[]): string {
  const rows = hosts.map(cellsOf);
  const hasVlans = rows.some((cells) => cells.vlan_id !== '');
  const isWanted = ([column]: [string, string]) => column !== 'vlan_id' || hasVlans;
  const quoted = (cell: string) => (/[",;\r\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  const table = rows.map((cells) => Object.entries(cells).filter(isWanted));
  const header = (table[0] ?? []).map(([column]) => column);
  const lines = table.map((cells) => cells.map(([, cell]) => quoted(cell.replace(FORMULA, "'"))));
  return [header, ...lines].map((cells) => `${cells.join(',')}\n`).join('');
}
