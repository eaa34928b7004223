import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readHardware } from '../../src/inputs/hardware-csv.js';
import { RefitError } from '../../src/support/errors.js';

const host = (n, cells = {}) => ({
  hostname: `n${n}`,
  bmc_ip: `10.5.0.${n}`,
  bmc_username: 'ops',
  bmc_password: 'hunter2',
  mac: `3c:ec:ef:00:00:0${n}`,
  ip_address: `10.4.0.${n}`,
  netmask: '255.255.255.0',
  gateway: '10.4.0.254',
  nameservers: '10.4.0.252|10.4.0.253',
  labels: 'type=gpu | rack = a',
  disk: '/dev/sda',
  vlan_id: '',
  ...cells,
});
const csv = (...hosts) =>
  [Object.keys(hosts[0]), ...hosts.map(Object.values)].map((cells) => cells.join(',')).join('\n');
const read = (text) => readHardware([{ file: 'h.csv', text }]);

test('a row is normalised, and its credentials are kept apart', () => {
  expect(read(csv(host(7, { vlan_id: ' 40 ' })))).toEqual([
    {
      row: {
        hostname: 'n7',
        mac: '3c:ec:ef:00:00:07',
        ip: '10.4.0.7',
        netmask: '255.255.255.0',
        gateway: '10.4.0.254',
        nameservers: ['10.4.0.252', '10.4.0.253'],
        disk: '/dev/sda',
        labels: { type: 'gpu', rack: 'a' },
        vlanId: '40',
        bmcIp: '10.5.0.7',
        location: { file: 'h.csv', line: 2 },
      },
      credentials: { username: 'ops', password: 'hunter2' },
    },
  ]);
});

test.each(['3C:EC:EF:00:00:07', '3c-ec-ef-00-00-07', '3cec.ef00.0007', '3CECEF000007'])('MAC %s', (mac) => {
  expect(read(csv(host(7, { mac })))[0].row.mac).toBe('3c:ec:ef:00:00:07');
});

test('rows with and without a BMC mix', () => {
  const hosts = read(csv(host(1), host(2, { bmc_ip: '', bmc_username: '', bmc_password: '' })));
  expect(hosts.map(({ credentials }) => credentials !== undefined)).toEqual([true, false]);
});

test('every bad row is reported with its line, and no cell is quoted', () => {
  const text = csv(
    host(1, { bmc_password: '"two\r\nlines"' }),
    host(2, { mac: 'hunter2', vlan_id: '4095' }),
    host(3, { bmc_username: '' }),
    host(4, { bmc_password: 'hunter2,hunter2', vlan_id: '7' }),
    host(5, { ip_address: '10.4.0.1' }),
    host(6, { disk: '/dev/disk/by-id/x', labels: 'a=b=c', hostname: 'N6' }),
  );
  const places = [
    '4: mac',
    '4: vlan_id',
    '5: a host with a BMC',
    '6: this row has 13',
    '8: hostname',
    '8: disk',
    '8: labels',
  ];
  const repeated = '7: ip_address 10.4.0.1 is already used at h.csv:2';
  expect(() => read(text)).toThrow(
    new RegExp([...places, repeated].map((start) => `h.csv:${start}.*`).join('\n')),
  );
  expect(() => read(text)).toThrow(/^(?!.*hunter2)/s);
});

test.each([
  [csv(host(1, { bmc_password: 'hunter"2' })), /^h.csv:2: a cell holds a quote(?!.*hunter)/],
  [csv(host(1), host(2, { bmc_password: '"hunter2' })), /^h.csv:3: a quote opens(?!.*hunter)/],
  [csv(host(1, { bmc_password: 'p\ufffdss' })), /not UTF-8/],
  [csv(host(1)).replace('gateway', 'router'), /h.csv:1: the header has no column gateway/],
  [csv(host(1)).replace('vlan_id', 'MAC'), /h.csv:1: the header has two mac columns/],
  [csv(host(1)).replace(/.+/g, '"$&"'), /h.csv:1: the whole header is one cell/],
  [csv(host(1)).replaceAll(',', ', '), /unclear where bmc_password starts/],
  ['', /no header row/],
  [csv(host(1)) + '\nx'.repeat(100_001), /limit of 100000 rows/],
])('a sheet that cannot be read is refused for its reason (%#)', (text, message) => {
  expect(() => read(text)).toThrow(message);
});

test('however a spreadsheet saves it, the hosts and the password are the same', () => {
  const forms = fc.record({
    delimiter: fc.constantFrom(',', ';', '\t'),
    ending: fc.constantFrom('\n', '\r\n', '\r'),
    titles: fc.subarray(['Hall "B" inventory', '', 'sep=;', 'by hostname, mac and rack']),
    spell: fc.constantFrom(
      (name) => name,
      (name) => ` ${name.toUpperCase().replace('_', ' ')} `,
    ),
    columns: fc.shuffledSubarray([...Object.keys(host(1)), 'notes'], { minLength: 13 }),
    password: fc.string({
      unit: fc.constantFrom(' ', '0', '"', ',', ';', '#', '\t', 'é', '\n', 'x'),
      minLength: 1,
    }),
  });
  const property = fc.property(forms, ({ delimiter, ending, titles, spell, columns, password }) => {
    const line = (cells) =>
      cells
        .map((cell) => (/[",;\t\n]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell))
        .join(delimiter);
    const row = host(1, { bmc_password: password, notes: 'a, b; c' });
    const blank = line(columns.map(() => ''));
    const lines = [
      ...titles,
      line(columns.map(spell)),
      '',
      blank,
      line(columns.map((name) => row[name])),
      blank,
    ];
    const [clean] = read(csv(host(1)));
    expect(read(lines.join(ending))).toEqual([
      {
        row: { ...clean.row, location: { file: 'h.csv', line: titles.length + 4 } },
        credentials: { username: 'ops', password },
      },
    ]);
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});

test('damage anywhere gives hosts or a refusal, never a crash', () => {
  const text = csv(host(1), host(2));
  const damage = fc.string({ unit: fc.constantFrom('"', ',', ';', '\n', '\r', '|', '=', 'x'), maxLength: 4 });
  const property = fc.property(fc.nat(text.length), fc.nat(9), damage, (at, cut, inserted) => {
    try {
      read(text.slice(0, at) + inserted + text.slice(at + cut));
    } catch (error) {
      expect(error).toBeInstanceOf(RefitError);
      expect(error.message).not.toContain('hunter2');
    }
  });
  fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('a header that has lost bmc_password is refused, since it would read as "keep every password"', () => {
  expect(() => read(csv(host(1)).replace('bmc_password', 'secret'))).toThrow(/header has no bmc_password/);
  expect(read(csv(host(1, { bmc_password: '' })))[0].credentials.password).toBe('');
});
